#include "cli/args/sweep-flags.h"

#include <ctype.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/args/placeholders.h"
#include "cli/args/rows.h"
#include "cli/output/message.h"

const FlagGroup sweep_flags = {
    .title = "Sweeps (placeholders work in the command, -o, -e, --stdin, --name, --cwd and --key)",
    .flags =
        (const Flag[]){
            VALUED("array", 'a', "0-99[:STEP][%MAX]", KIND_TEXT,
                   "a task for each index, in {} and $CGSCHED_INDEX"),
            VALUED("each", 0, "FILE", KIND_FILE,
                   "a task for each line, in {}; - is stdin; several give {1}, {2}, ...",
                   .local = true),
            VALUED("commands", 0, "FILE", KIND_FILE, "a task for each shell line", .local = true),
            VALUED("table", 0, "FILE", KIND_FILE, "a task for each CSV or TSV row, in {COLUMN}",
                   .local = true),
            VALUED("grid", 0, "NAME=A,B,1-5", KIND_TEXT,
                   "a task for each value, in {NAME}; several give every combination",
                   .local = true),
            SWITCH("link", 0,
                   "pair up several --each, --table or --grid row by row, not in every way",
                   .local = true),
            VALUED("batch", 0, "N", KIND_TEXT, "give each task N values, as xargs -n does"),
            VALUED("replace", 'I', "TEXT", KIND_TEXT,
                   "the placeholder of --each or --array, in place of {}"),
            SWITCH("null", '0', "lines end in a NUL, as from find -print0", .local = true),
            VALUED("delimiter", 0, "TEXT", KIND_TEXT, "lines end in this text; \\t and \\n work",
                   .local = true),
            SWITCH("no-header", 0, "the table has none, so its columns are {1}, {2}, ...",
                   .local = true),
            VALUED("separator", 0, "CHAR", KIND_TEXT,
                   "between a table's values (default: found out)", .local = true),
            ENCODING_FLAG,
            {0},
        },
};

/* One flag that gives rows, and the columns that it has added to the sweep. */
typedef struct Source {
    const GivenFlag *given;
    size_t first_column, width;
    uint64_t n_rows;
} Source;

typedef VECTOR(Source) Sources;

/* Collects the command and the flags as they were typed, for placeholders_check(). */
static void collect_texts(const Invocation *invocation, Dict *texts) {
    char *wrapped[] = {(char *)flag_value(invocation, "wrap"), NULL};
    if (invocation->command->operands == KIND_PROGRAM)
        dict_add_strv(texts, "argv", wrapped[0] ? wrapped : invocation->operands);
    dict_add_bool(texts, "shell", cgsched_options_has(invocation->request, "shell"));
    dict_add_bool(texts, "bash", cgsched_options_has(invocation->request, "bash"));
    for (size_t i = 0; i < invocation->flags.n; i++) {
        const Flag *flag = invocation->flags.items[i].flag;
        /* A flag without help is another tool's spelling of the one that its key names. */
        if (flag->value && !streq(flag->name, "wrap"))
            dict_add_string(texts, !flag->help && flag->key ? flag->key : flag->name,
                            invocation->flags.items[i].value);
    }
    must(dict_status(texts));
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

/* Reads the escapes \t, \n and \\. Any other backslash stands for itself. */
static void unescape_delimiter(const char *text, Buffer *out) {
    for (const char *p = text; *p; p++) {
        bool is_escape = *p == '\\' && p[1] && strchr("tn\\", p[1]);
        p += is_escape;
        buffer_putc(out, is_escape && *p == 't' ? '\t' : is_escape && *p == 'n' ? '\n' : *p);
    }
}

static uint64_t batch_of(const Invocation *invocation) {
    int64_t batch = 1;
    if (flag_given(invocation, "batch"))
        must(parse_integer(flag_value(invocation, "batch"), &batch, NULL));
    return (uint64_t)batch;
}

static int read_lines(const Invocation *invocation, InputFile file, LineKind kind, Rows *rows,
                      Error *error) {
    _cleanup_buffer_ Buffer delimiter = {0};
    const char *text = flag_value(invocation, "delimiter");
    bool is_null = flag_given(invocation, "null") || streq_or_null(text, "\\0");
    if (text && !*text)
        return error_set(error, ERROR_INVALID, "--delimiter is empty: for a NUL, use -0");
    if (text && !is_null)
        unescape_delimiter(text, &delimiter);
    return rows_from_lines(
        rows, file, (LineFormat){kind, is_null, delimiter.data, batch_of(invocation)}, error);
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
    const InputFile file = {given->value, flag_value(invocation, "encoding")};
    if (streq(name, "commands"))
        return read_lines(invocation, file, LINES_OF_COMMANDS, rows, error);
    if (streq(name, "each"))
        return read_lines(invocation, file,
                          flag_given(invocation, "link") ? LINES_IN_STEP : LINES_OF_VALUES, rows,
                          error);

    TableFormat format = {.has_header = !flag_given(invocation, "no-header"), .wanted = wanted};
    int r = read_separator(flag_value(invocation, "separator"), &format.separator, error);
    return r < 0 ? r : rows_from_table(rows, file, format, error);
}

static bool is_source(const char *name) {
    return text_index((const char *const[]){"array", "each", "commands", "table", "grid", NULL},
                      name) >= 0;
}

static int check_pair(const GivenFlag *earlier, const GivenFlag *later, Error *error) {
    static const char *const settings[] = {"separator", "delimiter", "encoding",
                                           "replace",   "batch",     NULL};
    static const char *const alone[] = {"array", "commands", NULL};
    const char *a = earlier->flag->name, *b = later->flag->name;
    if (streq(a, b) && text_index(settings, a) >= 0 && !streq(earlier->value, later->value))
        return error_set(error, ERROR_INVALID,
                         "--%s is given twice, but one holds for the whole sweep", a);
    if (streq(earlier->value, "-") && streq(later->value, "-") &&
        (is_source(a) || streq(a, "stdin")) && (is_source(b) || streq(b, "stdin")))
        return error_set(error, ERROR_INVALID,
                         "--%s and --%s cannot both read stdin: put one in a file", a, b);
    if (!is_source(a) || !is_source(b))
        return 0;

    if (streq(a, b) && streq(a, "array"))
        return error_set(error, ERROR_INVALID,
                         "--%s is given twice, but there is one {}\n"
                         "for every combination, use --grid",
                         a);
    if (text_index(alone, a) >= 0 || text_index(alone, b) >= 0)
        return error_set(error, ERROR_INVALID,
                         "--%s cannot be combined with --%s; --each, --table and --grid can be", a,
                         b);
    return 0;
}

static int check_combination(const Invocation *invocation, Error *error) {
    const GivenFlag *flags = invocation->flags.items;
    for (size_t i = 0; i < invocation->flags.n; i++) {
        /* Skip -e, which conflicts with nothing: thousands of them would make this loop slow. */
        for (size_t j = 0; j < i && !streq(flags[i].flag->name, "env"); j++) {
            int r = check_pair(&flags[j], &flags[i], error);
            if (r < 0)
                return r;
        }
    }

    bool has_each = flag_given(invocation, "each"), has_table = flag_given(invocation, "table");
    bool has_lines = has_each || flag_given(invocation, "commands");
    bool is_null = flag_given(invocation, "null");
    if (is_null && !has_lines)
        return error_set(error, ERROR_INVALID, "-0 needs --each or --commands");
    if (flag_given(invocation, "delimiter") && (!has_lines || is_null))
        return error_set(error, ERROR_INVALID, "%s",
                         is_null
                             ? "--delimiter and -0 exclude each other"
                             : "--delimiter needs --each or --commands; a table has --separator");
    if (flag_given(invocation, "separator") && !has_table)
        return error_set(error, ERROR_INVALID, "--separator needs --table");
    if (flag_given(invocation, "no-header") && !has_table)
        return error_set(error, ERROR_INVALID, "--no-header needs --table");
    if (flag_given(invocation, "batch") && !has_each && !has_table &&
        !flag_given(invocation, "grid"))
        return error_set(error, ERROR_INVALID, "--batch needs --each, --table or --grid");
    if (flag_given(invocation, "encoding") && !has_table && (!has_lines || is_null))
        return error_set(error, ERROR_INVALID, "%s",
                         is_null ? "--encoding cannot be combined with -0, which changes no byte"
                                 : "--encoding needs --each, --commands or --table");
    if (flag_given(invocation, "replace") && !has_each && !flag_given(invocation, "array") &&
        !flag_given(invocation, "no-header"))
        return error_set(error, ERROR_INVALID, "-I needs --each or --array");
    return 0;
}

static int check_link(const Sources *sources, uint64_t n_rows, Error *error) {
    if (sources->n < 2)
        return error_set(error, ERROR_INVALID, "--link needs two of --each, --table and --grid");
    for (const Source *source = sources->items; source < sources->items + sources->n; source++)
        if (source->n_rows > 1 && source->n_rows < n_rows)
            message("--link: --%s %s has only %" PRIu64 " of %" PRIu64
                    " values, so it starts again from its first",
                    source->given->flag->name, source->given->value, source->n_rows, n_rows);
    return 0;
}

static int read_rows(const Invocation *invocation, const Dict *texts, Rows *rows, Sources *sources,
                     Error *error) {
    _cleanup_buffer_ Buffer wanted = {0};
    placeholders_collect(texts, &wanted);
    for (size_t i = 0; i < invocation->flags.n; i++) {
        const GivenFlag *given = &invocation->flags.items[i];
        _cleanup_rows_ Rows more = {0};
        if (!given->flag->local || !is_source(given->flag->name))
            continue;
        int r = read_source(invocation, given, string_list_of(&wanted), &more, error);
        if (r >= 0)
            r = flag_given(invocation, "link")
                    ? rows_link(rows, &more, error)
                    : rows_cross(rows, &more, batch_of(invocation), error);
        if (r < 0)
            return r;
        VECTOR_PUSH(sources, (Source){given, rows->width - more.width, more.width, more.n});
    }
    return flag_given(invocation, "link") ? check_link(sources, rows->n, error) : 0;
}

static void warn_of_unused(const Sources *sources, const bool used[LIMIT_COLUMNS]) {
    for (size_t i = 0; memchr(used, true, LIMIT_COLUMNS) && i < sources->n; i++) {
        const Source *source = &sources->items[i];
        if (source->n_rows > 1 && !memchr(used + source->first_column, true, source->width))
            message("no placeholder uses --%s %s, so it repeats each command %" PRIu64 " times",
                    source->given->flag->name, source->given->value, source->n_rows);
    }
}

static int compare_indices(const void *a, const void *b) {
    return CMP(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void warn_of_repeated_index(const Sweep *sweep) {
    _cleanup_free_ uint64_t *indices = xcalloc(sweep->n_rows, sizeof(*indices));
    for (uint64_t row = 0; row < sweep->n_rows; row++)
        indices[row] = sweep_index(sweep, row);
    qsort(indices, sweep->n_rows, sizeof(*indices), compare_indices);
    for (uint64_t row = 1; row < sweep->n_rows; row++)
        if (indices[row] == indices[row - 1]) {
            message("--array: the index %" PRIu64
                    " is given more than once, and gets a task each time",
                    indices[row]);
            return;
        }
}

/* Checks for likely mistakes in an --array that sweep_init() has accepted. */
static int check_array(const Invocation *invocation, const char *array, const Sweep *sweep,
                       Error *error) {
    bool has_zeros = false;
    for (const char *p = array; *p; p += strcspn(p, ","), p += *p == ',') {
        if (p[strspn(p, "0123456789")] == ':')
            return error_set(error, ERROR_INVALID,
                             "the array '%s' has a step without a range: write FIRST-LAST[:STEP]",
                             array);
        has_zeros |= *p == '0' && isdigit((unsigned char)p[1]);
    }
    if (has_zeros)
        message("--array: an index has no leading zeros; --grid i=01-10 keeps them, in {i}");
    if (sweep->runs.n > 1)
        warn_of_repeated_index(sweep);

    const char *most = flag_value(invocation, "max-running");
    if (most && sweep->max_running > 0 && strtoull(most, NULL, 10) != sweep->max_running)
        message("%%%" PRIu64 " in --array has no effect: --max-running %s holds",
                sweep->max_running, most);
    return 0;
}

static int check_sweep(const Invocation *invocation, const Dict *options, const Dict *texts,
                       const Sources *sources, Error *error) {
    _cleanup_(sweep_clear) Sweep sweep = {0};
    _cleanup_(placeholder_report_clear) PlaceholderReport report = {0};
    const char *array = flag_value(invocation, "array");
    int r;
    if ((r = sweep_init(&sweep, options, error)) < 0 ||
        (array && (r = check_array(invocation, array, &sweep, error)) < 0) ||
        (r = placeholders_check(&sweep, texts, &report, error)) < 0 ||
        (r = sweep_check_script(&sweep, texts, error)) < 0)
        return r;

    STRING_LIST_FOREACH (warning, string_list_of(&report.warnings))
        message("%s", warning);
    if (!flag_given(invocation, "link"))
        warn_of_unused(sources, report.used);
    return 0;
}

void request_protect_folder(cgsched_options *request) {
    _cleanup_free_ char *folder = getcwd(NULL, 0);
    if (folder && !cgsched_options_has(request, "folder"))
        cgsched_options_set(request, "folder", folder);
}

int request_add_sweep(Invocation *invocation, Dict *options, Error *error) {
    _cleanup_rows_ Rows rows = {0};
    _cleanup_dict_ Dict texts = {0};
    _cleanup_vector_ Sources sources = {0};
    collect_texts(invocation, &texts);
    int r = check_combination(invocation, error);
    if (r < 0 || (r = read_rows(invocation, &texts, &rows, &sources, error)) < 0)
        return r;

    DICT_FOREACH (entry, &texts)
        if (streq(entry.key, "argv") || streq(entry.key, "env") || streq(entry.key, "cwd"))
            dict_add(options, &entry);
    dict_add_string(options, "stdin-file", flag_value(invocation, "stdin"));
    dict_add_string(options, "array", flag_value(invocation, "array"));
    dict_add_string(options, "replace", flag_value(invocation, "replace"));
    if (rows.n > 0) {
        dict_add_list(options, "columns", string_list_of(&rows.columns));
        dict_add_list(options, "rows", string_list_of(&rows.values));
    }
    if (flag_given(invocation, "batch"))
        dict_add_uint(options, "batch", batch_of(invocation));
    if (flag_given(invocation, "commands")) {
        dict_add_bool(options, "commands", true);
        cgsched_options_set_flag(invocation->request, "commands", true);
    }
    if (flag_given(invocation, "replace"))
        request_protect_folder(invocation->request);
    must(dict_status(options));
    r = check_sweep(invocation, options, &texts, &sources, error);
    return r < 0 || rows.n == 0 ? r : rows_into_request(&rows, invocation->request, error);
}
