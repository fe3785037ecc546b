#include "cli/args/placeholders.h"

#include <ctype.h>

#include "base/text.h"
#include "cli/output/facts.h"
#include "protocol/placeholder.h"
#include "protocol/shell-scan.h"

#define MOST_WARNINGS 8
#define LONGEST_NAME 80

typedef struct Check {
    const Sweep *sweep;
    const Dict *texts;
    PlaceholderReport *report;
    Buffer command;             /* its words, joined by spaces */
    const char *brace_program;  /* see find_brace_program() */
    const char *symbol_program; /* see find_symbol_program() */
    Buffer all;                 /* the sweep's placeholders, for messages */
    bool uses_sweep;            /* through a placeholder, or a pattern such as %a */
    bool seen_as_variable[LIMIT_COLUMNS];
} Check;

static bool is_one_of(const char *word, const char *const *words) {
    return text_index(words, word) >= 0;
}

#define IS_ONE_OF(word, ...) is_one_of((word), (const char *const[]){__VA_ARGS__, NULL})

static bool takes_placeholders(const char *key) {
    return IS_ONE_OF(key, "argv", "output", "error", "env", "name", "cwd", "key", "stdin", "prefix",
                     "stdin-file", "reads", "writes");
}

/* The strings of an entry. A single string, with its NUL, is a list of one. */
static StringList strings_of(const DictEntry *entry) {
    if (entry->type == DICT_LIST)
        return (StringList){entry->value, entry->size};
    return entry->type == DICT_BYTES ? (StringList){entry->value, entry->size + 1}
                                     : (StringList){0};
}

/* The text between the brace at p and its closing brace, or NULL. The caller frees it. */
static char *braced_name(const char *p) {
    size_t size = *p == '{' ? strcspn(p + 1, "{}") : 0;
    return *p == '{' && p[size + 1] == '}' ? xasprintf("%.*s", (int)size, p + 1) : NULL;
}

void placeholders_collect(const Dict *texts, Buffer *names) {
    DICT_FOREACH (entry, texts)
        STRING_LIST_FOREACH (text, strings_of(&entry))
            for (const char *p = text; takes_placeholders(entry.key) && (p = strchr(p, '{')); p++) {
                _cleanup_free_ char *name = braced_name(p);
                if (name && !(*name && p > text && p[-1] == '$'))
                    string_list_add(names, name);
            }
}

_printf_(2, 3) static void warn(Check *check, const char *format, ...) {
    _cleanup_buffer_ Buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);

    size_t n = 0;
    STRING_LIST_FOREACH (earlier, string_list_of(&check->report->warnings))
        if (streq(earlier, buffer_string(&text)) || ++n == MOST_WARNINGS)
            return;
    string_list_add(&check->report->warnings, buffer_string(&text));
}

/* Finds a program in a command line that has its own use for {}, such as find -exec; or NULL. */
static const char *find_brace_program(const char *line) {
    return strstr(line, " -exec") ?: strstr(line, "xargs ") ?: strstr(line, "parallel ");
}

/* The name of a program in a command line that has its own use for {.} and its kin; or NULL. */
static const char *find_symbol_program(const char *line) {
    const char *fd = strstr(line, "fd ") ?: strstr(line, "fdfind ");
    if (strstr(line, "parallel "))
        return "parallel";
    return fd && (strcasestr(fd, " -x ") || strstr(fd, " --exec")) ? "fd" : NULL;
}

/* Whether text in braces could be a column's name, rather than code such as awk's {print}. */
static bool looks_like_name(const char *name) {
    _cleanup_free_ char *first = xasprintf("%.*s", (int)strcspn(name, " "), name);
    for (const char *p = name; *p; p++)
        if (!isalnum((unsigned char)*p) && !strchr("_- ", *p) && (unsigned char)*p < 0x80)
            return false;
    return *first && !isdigit((unsigned char)*name) && strlen(name) <= LONGEST_NAME &&
           !IS_ONE_OF(first, "print", "printf", "next", "exit", "getline");
}

/* Whether it is {.}, {/}, {#}, {1}, {2/.} or the like. After a bracket, {2} is taken as a repeat
 * count in a regular expression. */
static bool is_symbol(const char *name, char before) {
    bool is_numbered = *name >= '1' && *name <= '9' && !(before && strchr("]).dsw", before));
    return IS_ONE_OF(name + is_numbered, ".", "/", "//", "/.", "#", "%") ||
           (is_numbered && !name[1]);
}

/* The column that a name was most likely meant to be, also with a suffix as in {lr:.3f}; or NULL.
 */
static const char *find_meant(const Sweep *sweep, const char *name) {
    name += strspn(name, " ");
    Suggestion suggestion = {.word = name};
    for (size_t i = 0; i < sweep->columns.n; i++) {
        const char *column = sweep->columns.items[i];
        size_t size = strlen(column);
        if (size > 0 && strncasecmp(name, column, size) == 0 && strchr(":!./ ", name[size]))
            return column;
        if (size > 2 && (isalpha((unsigned char)*name) || (unsigned char)*name >= 0x80))
            suggestion_consider(&suggestion, column);
    }
    return suggestion.best;
}

static void check_unknown_name(Check *check, const char *name, char before) {
    const char *all = buffer_string(&check->all), *meant = find_meant(check->sweep, name);
    if (!*name) {
        if (!check->sweep->marker && !check->brace_program)
            warn(check, "{} is left as it is: the sweep has %s", all);
    } else if (is_symbol(name, before)) {
        if (check->sweep->has_symbols)
            warn(check, "{%s} is left as it is: the sweep has %s", name, all);
        else if (!check->symbol_program && dict_has(check->texts, "replace"))
            warn(check, "{%s} is left as it is: with -I, the sweep has only %s", name, all);
    } else if (meant && !strpbrk(name, ";$"))
        warn(check, "{%s} is left as it is: did you mean {%s}?", name, meant);
    else if (looks_like_name(name) && before != '%' && before != '@')
        warn(check, "{%s} is left as it is: the sweep has %s", name, all);
}

static bool is_variable_set(const Check *check, const char *name) {
    _cleanup_free_ char *assignment = xasprintf("%s=", name), *word = xasprintf(" %s ", name);
    DICT_FOREACH (entry, check->texts)
        STRING_LIST_FOREACH (text, strings_of(&entry))
            if (takes_placeholders(entry.key) && (strstr(text, assignment) || strstr(text, word)))
                return true;
    return getenv(name) != NULL;
}

/* Warns of $name where the column {name} was meant. `p` follows the $. */
static void check_variable(Check *check, const char *p) {
    p += *p == '{';
    size_t size = strspn(p, SHELL_NAME_CHARACTERS);
    for (size_t i = 0; size > 0 && i < check->sweep->columns.n; i++) {
        const char *name = check->sweep->columns.items[i];
        if (strlen(name) == size && startswith(p, name) && !isdigit((unsigned char)*name) &&
            !TAKE(check->seen_as_variable[i], true) && !is_variable_set(check, name))
            warn(check, "$%s is a variable, and is not set: the sweep's value is {%s}, without a $",
                 name, name);
    }
}

static void check_placeholder(Check *check, const char *key, const char *text, const char *p,
                              int size, Placeholder placeholder) {
    placeholder_mark_columns(check->sweep, placeholder, check->report->used);
    check->uses_sweep = true;
    bool is_shared = p[1] != '}' && *p == '{' && placeholder.kind != PLACEHOLDER_COLUMN;
    if (is_shared && streq(key, "argv") && check->symbol_program)
        warn(check, "%.*s gets the sweep's value, also where it is meant for %s", size, p,
             check->symbol_program);
    else if (placeholder.kind == PLACEHOLDER_POSITION && placeholder.modifier == MODIFIER_NONE &&
             streq(key, "argv") && strstr(buffer_string(&check->command), "{}"))
        warn(check,
             "%.*s gets one of the values of {}\nif it belongs to a format string or a regular "
             "expression, pick another placeholder: -I @@",
             size, p);
    if (placeholder.kind == PLACEHOLDER_COLUMN && p[2] == '}' && isdigit((unsigned char)p[1]) &&
        dict_has(check->texts, "table"))
        warn(check,
             "%.*s is taken as a name in the table's header\nif the table has no header, add "
             "--no-header",
             size, p);
    if (check->sweep->commands && placeholder.kind <= PLACEHOLDER_POSITION)
        warn(check, "with --commands, {} in --%s is the whole shell line", key);
    else if (p > text && p[-1] == '{' && p[size] == '}' && !(p > text + 1 && p[-2] == '$'))
        warn(check, "{%.*s} gives the value between braces: doubling them does not keep %.*s", size,
             p, size, p);
}

/* Whether the path has a pattern that differs from task to task, such as %a or %3j. */
static bool has_task_pattern(const char *path) {
    for (const char *p = path; (p = strchr(p, '%')); p += *p != '\0') {
        p += 1 + strspn(p + 1, "0123456789");
        if (*p && strchr("jAa", *p))
            return true;
    }
    return false;
}

static void check_template(Check *check, const char *key, const char *text) {
    check->uses_sweep |= IS_ONE_OF(key, "output", "error") && has_task_pattern(text);
    for (const char *p = text; *p;) {
        Placeholder placeholder;
        size_t size = placeholder_match(check->sweep, text, p, &placeholder);
        char before = p > text ? p[-1] : '\0';
        _cleanup_free_ char *name = size == 0 && before != '$' ? braced_name(p) : NULL;
        if (size > 0)
            check_placeholder(check, key, text, p, (int)size, placeholder);
        else if (name)
            check_unknown_name(check, name, before);
        else if (*p == '$')
            check_variable(check, p + 1);
        p += MAX(size, 1);
    }
}

static void check_plain_option(Check *check, const char *key, const char *text) {
    Placeholder placeholder;
    size_t size = 0;
    const char *p = text;
    while (*p && (size = placeholder_match(check->sweep, text, p, &placeholder)) == 0)
        p++;
    if (*p)
        warn(check, "%.*s is left as it is in --%s, which takes no placeholders", (int)size, p,
             key);
}

/* Warns of placeholders in a submit that is no sweep. In the command and the environment, braces
 * have so many other uses that only a bare {} is reported. */
static void check_without_sweep(Check *check, const char *key, const char *text) {
    bool is_word = streq(key, "argv") && streq(text, "{}") && !check->brace_program;
    if (!is_word && IS_ONE_OF(key, "argv", "env"))
        return;
    for (const char *p = text; (p = strchr(p, '{')); p++) {
        _cleanup_free_ char *name = braced_name(p);
        if (name && (!*name || looks_like_name(name)))
            warn(check,
                 "{%s} is left as it is, as this is no sweep: see --array, --each and --grid",
                 name);
    }
}

static void check_text(Check *check, const char *key, const char *text) {
    if (check->sweep->n_rows == 0) {
        if (takes_placeholders(key))
            check_without_sweep(check, key, text);
    } else if (takes_placeholders(key))
        check_template(check, key, text);
    else if (!IS_ONE_OF(key, "array", "each", "table", "commands", "replace", "separator",
                        "delimiter", "encoding", "columns", "rows", "folder", "environ"))
        check_plain_option(check, key, text);
}

static void check_commands(Check *check) {
    for (size_t i = 0; i < check->sweep->rows.n; i++) {
        const char *line = check->sweep->rows.items[i];
        if (strstr(line, "{}") && !find_brace_program(line)) {
            warn(check, "{} is left as it is in the lines of --commands; --each fills it in");
            return;
        }
    }
}

static void check_command(Check *check) {
    const Sweep *sweep = check->sweep;
    const char *owner = check->brace_program;
    if (owner && strstr(owner, "{}") && sweep->marker && streq(sweep->marker, "{}"))
        warn(check, "every {} gets the sweep's value, also that of find -exec, xargs or parallel\n"
                    "to leave {} to them, pick another placeholder: -I @@");

    const char *value = sweep_find_value_read_as_code(sweep, check->texts);
    if (value)
        warn(check,
             "the value '%.*s' goes into a script for sh -c, eval, trap or ssh, which reads "
             "it as code\nuse --shell for the script, or pass the value in a variable, with -e",
             (int)MIN(strcspn(value, "\n"), LONGEST_NAME), value);
}

static int check_use(Check *check, Error *error) {
    const Sweep *sweep = check->sweep;
    const char *all = buffer_string(&check->all);
    /* The placeholder is optional for an array, whose index is also in the environment, and for
     * calls to an actor, which have no command. */
    bool is_optional =
        sweep->runs.n > 0 ? sweep->marker && streq(sweep->marker, "{}") : check->command.size == 0;
    if (check->uses_sweep || is_optional)
        return 0;

    _cleanup_buffer_ Buffer names = {0};
    placeholders_collect(check->texts, &names);
    if (names.size > 0 && sweep->columns.n > sweep->n_nameless)
        return error_set(error, ERROR_INVALID, "the sweep has no {%s}: it has %s%s", names.data,
                         all,
                         isdigit((unsigned char)*names.data) && dict_has(check->texts, "table")
                             ? "\nif the table has no header, add --no-header"
                             : "");
    warn(check, "every task gets the same command: it does not use %s", all);
    return 0;
}

int placeholders_check(const Sweep *sweep, const Dict *texts, PlaceholderReport *report,
                       Error *error) {
    Check check = {.sweep = sweep, .texts = texts, .report = report};
    STRING_LIST_FOREACH (word, dict_get_list(texts, "argv"))
        buffer_printf(&check.command, "%s ", word);
    check.brace_program = find_brace_program(buffer_string(&check.command));
    check.symbol_program = find_symbol_program(buffer_string(&check.command));
    if (sweep->marker)
        list_item(&check.all, "%s", sweep->commands ? "only shell lines" : sweep->marker);
    if (sweep->has_symbols && sweep->n_nameless * sweep->batch > 1)
        list_item(&check.all, "{1} to {%zu}", sweep->n_nameless * sweep->batch);
    for (size_t i = 0; i < sweep->columns.n; i++)
        if (*sweep->columns.items[i])
            list_item(&check.all, "{%s}", sweep->columns.items[i]);

    DICT_FOREACH (entry, texts)
        STRING_LIST_FOREACH (text, strings_of(&entry))
            check_text(&check, entry.key, text);
    if (sweep->commands)
        check_commands(&check);
    else
        check_command(&check);
    int r = sweep->n_rows > 0 ? check_use(&check, error) : 0;

    buffer_clear(&check.command);
    buffer_clear(&check.all);
    return r;
}
