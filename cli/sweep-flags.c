#include "cli/sweep-flags.h"

#include <ctype.h>

#include "base/sweep.h"
#include "base/text.h"
#include "cli/facts.h"
#include "cli/message.h"
#include "cli/rows.h"

const FlagGroup sweep_flags = {
    .title = "Sweeps (placeholders work in the command, -o, -e, --name, --cwd and --key)",
    .flags =
        (const Flag[]){
            VALUED("array", 'a', "0-99[:STEP][%MAX]", KIND_TEXT,
                   "a task for each index, in {} and $CGSCHED_INDEX"),
            VALUED("each", 0, "FILE", KIND_FILE, "a task for each line, in {}; - is stdin",
                   .local = true),
            VALUED("commands", 0, "FILE", KIND_FILE, "a task for each shell line", .local = true),
            VALUED("table", 0, "FILE", KIND_FILE, "a task for each CSV or TSV row, in {COLUMN}",
                   .local = true),
            VALUED("grid", 0, "NAME=A,B,1-5", KIND_TEXT,
                   "a task for each value, in {NAME}; several give every combination",
                   .local = true),
            SWITCH("null", '0', "lines end in a NUL, as from find -print0", .local = true),
            VALUED("separator", 0, "CHAR", KIND_TEXT,
                   "between a table's values (default: found out)", .local = true),
            {0},
        },
};

static void collect_braced(const char *text, Buffer *names) {
    for (const char *p = text; (p = strchr(p, '{')); p++) {
        size_t size = strcspn(p + 1, "{}");
        if (p[size + 1] == '}' && !(size > 0 && p > text && p[-1] == '$')) {
            buffer_append(names, p + 1, size);
            buffer_putc(names, '\0');
        }
    }
}

/* Everything in braces, wherever a placeholder can stand. */
static void collect_wanted(const Invocation *invocation, Buffer *names) {
    static const char *const templates[] = {"output", "error", "env", "name", "job-name",
                                            "cwd",    "chdir", "key", "wrap", NULL};
    for (size_t i = 0; i < invocation->n_operands; i++)
        collect_braced(invocation->operands[i], names);
    for (size_t i = 0; i < invocation->flags.n; i++)
        if (text_index(templates, invocation->flags.items[i].flag->name) >= 0)
            collect_braced(invocation->flags.items[i].value, names);
}

static bool list_has(StringList list, const char *name) {
    STRING_LIST_FOREACH (item, list)
        if (strcasecmp(item, name) == 0)
            return true;
    return false;
}

static bool looks_like_column(const char *name) {
    static const char *const awk[] = {"print", "next", "exit", NULL};
    for (const char *p = name; *p; p++)
        if (!isalnum((unsigned char)*p) && *p != '_' && *p != '-')
            return false;
    return !isdigit((unsigned char)*name) && text_index(awk, name) < 0;
}

/* An unknown name in braces may be another program's, so it only gets a warning. But a command that
 * has such names and uses no column would be queued with all of them in it. */
static int check_use(StringList columns, StringList wanted, Error *error) {
    _cleanup_buffer_ Buffer all = {0};
    bool used = false;
    STRING_LIST_FOREACH (column, columns) {
        used |= list_has(wanted, column);
        list_item(&all, "{%s}", column);
    }
    if (!used && wanted.size > 0 && columns.size > 1)
        return error_set(error, ERROR_INVALID, "the sweep has no {%s}: it has %s", wanted.data,
                         all.data);
    if (!used)
        message("every task gets the same command: it does not use %s", all.data);

    STRING_LIST_FOREACH (name, wanted) {
        Suggestion suggestion = {.word = name};
        STRING_LIST_FOREACH (column, columns)
            if (*column && !list_has(wanted, column))
                suggestion_consider(&suggestion, column);
        if (list_has(columns, name) || columns.size == 1 || !looks_like_column(name))
            continue;
        if (suggestion.best)
            message("{%s} is left as it is: did you mean {%s}?", name, suggestion.best);
        else
            message("{%s} is left as it is: the sweep has %s", name, all.data);
    }
    return 0;
}

static int read_separator(const char *text, char *ret, Error *error) {
    if (text && (streq(text, "tab") || streq(text, "\\t")))
        text = "\t";
    if (text && (strlen(text) != 1 || strchr("\"\r\n", *text)))
        return error_set(error, ERROR_INVALID,
                         "--separator: '%s' is not one character such as ';', or 'tab'", text);
    *ret = text ? *text : '\0';
    return 0;
}

static int read_source(const Invocation *invocation, const GivenFlag *given, StringList wanted,
                       Rows *rows, Error *error) {
    const char *name = given->flag->name;
    if (streq(name, "grid")) {
        int r = rows_from_axis(rows, given->value, error);
        if (r < 0)
            error_prefix(error, "--grid: ");
        return r;
    }
    if (!streq(name, "table"))
        return rows_from_lines(rows, given->value, flag_given(invocation, "null"), error);

    char separator = 0;
    int r = read_separator(flag_value(invocation, "separator"), &separator, error);
    return r < 0 ? r : rows_from_table(rows, given->value, separator, wanted, error);
}

static bool is_source(const char *name) {
    return text_index((const char *const[]){"array", "each", "commands", "table", "grid", NULL},
                      name) >= 0;
}

static int check_combination(const Invocation *invocation, Error *error) {
    const char *previous = NULL;
    for (size_t i = 0; i < invocation->flags.n; i++) {
        const char *name = invocation->flags.items[i].flag->name;
        if (!is_source(name))
            continue;
        if (previous && (flag_given(invocation, "array") || flag_given(invocation, "commands")))
            return error_set(error, ERROR_INVALID,
                             "--%s cannot be combined with --%s; --each, --table and --grid can be",
                             previous, name);
        if (streq(name, "each") && invocation->flags.items[i].value != flag_value(invocation, name))
            return error_set(error, ERROR_INVALID, "--each is given twice, but there is one {}");
        previous = name;
    }
    if (flag_given(invocation, "null") && !flag_given(invocation, "each") &&
        !flag_given(invocation, "commands"))
        return error_set(error, ERROR_INVALID, "-0 needs --each or --commands");
    if (flag_given(invocation, "separator") && !flag_given(invocation, "table"))
        return error_set(error, ERROR_INVALID, "--separator needs --table");
    return 0;
}

static int read_rows(const Invocation *invocation, Rows *rows, Error *error) {
    _cleanup_buffer_ Buffer wanted = {0};
    collect_wanted(invocation, &wanted);
    for (size_t i = 0; i < invocation->flags.n; i++) {
        const GivenFlag *given = &invocation->flags.items[i];
        _cleanup_rows_ Rows more = {0};
        if (!given->flag->local || !is_source(given->flag->name))
            continue;
        int r = read_source(invocation, given, string_list_of(&wanted), &more, error);
        if (r < 0 || (r = rows_cross(rows, &more, error)) < 0)
            return r;
    }
    if (rows->n == 0 || flag_given(invocation, "commands"))
        return 0;
    return check_use(string_list_of(&rows->columns), string_list_of(&wanted), error);
}

int request_add_sweep(Invocation *invocation, Dict *options, Error *error) {
    _cleanup_(sweep_clear) Sweep sweep = {0};
    _cleanup_rows_ Rows rows = {0};
    int r = check_combination(invocation, error);
    if (r < 0 || (r = read_rows(invocation, &rows, error)) < 0)
        return r;

    dict_add_string(options, "array", flag_value(invocation, "array"));
    if (rows.n > 0) {
        dict_add_list(options, "columns", string_list_of(&rows.columns));
        dict_add_list(options, "rows", string_list_of(&rows.values));
    }
    if (flag_given(invocation, "commands")) {
        dict_add_bool(options, "commands", true);
        cgsched_options_set_flag(invocation->request, "commands", true);
    }
    must(dict_status(options));
    r = sweep_init(&sweep, options, error);
    return r < 0 || rows.n == 0 ? r : rows_into_request(&rows, invocation->request, error);
}
