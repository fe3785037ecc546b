/* Reads a sweep's rows from a CSV or TSV file, as spreadsheets and other programs save it. Lines
 * above the header are skipped; from there on, malformed CSV is an error. */
#include "cli/args/rows.h"
#include "cli/args/table-header.h"
#include "cli/output/message.h"
#include "protocol/limits.h"

#define DIGITS "0123456789"

/* Skipped lines of one kind, for a warning: the number of the first, and how many. */
typedef struct Lines {
    size_t first, n;
} Lines;

/* Values are only text here, so one that looks wrong is passed on, with a warning. */
typedef enum Oddity {
    ODDITY_NONE,
    ODDITY_EMPTY,
    ODDITY_UNITS,
    ODDITY_NAMES,
    ODDITY_DECIMAL_COMMA,
    ODDITY_THOUSANDS,
    ODDITY_SPREADSHEET_ERROR,
    ODDITY_ESCAPE_CODE,
    ODDITY_COUNT,
} Oddity;

static const char *const oddity_warnings[ODDITY_COUNT] = {
    [ODDITY_EMPTY] = "a value that the command uses is empty",
    [ODDITY_UNITS] = "this may be a row of units, but is taken as a task",
    [ODDITY_NAMES] = "this may be a header, but with --no-header it is taken as a task",
    [ODDITY_DECIMAL_COMMA] = "a number has a decimal comma, and is passed on as it is written",
    [ODDITY_THOUSANDS] = "a number has its thousands set apart, and is passed on as it is written",
    [ODDITY_SPREADSHEET_ERROR] = "a value is a spreadsheet's error, such as #N/A, and is passed on",
    [ODDITY_ESCAPE_CODE] = "a value has a terminal's escape code in it, which is passed on",
};

typedef struct Reader {
    Rows *rows;
    const Header *found;
    StringList wanted;
    Cells header, cells;
    bool used[LIMIT_COLUMNS]; /* for each named column, whether the command uses it */
    bool has_header;          /* without one, `header` is a copy of the first row */
    bool keeps_comments;
    bool has_row_names;
    const char *row_start; /* NULL between rows */
    size_t row_line;
    size_t total_line;              /* the line of the latest row, if that row looks like a total */
    size_t odd_lines[ODDITY_COUNT]; /* the first line with each oddity; or 0 */
    Lines comments, rules;
    int status;
    Error *error;
} Reader;

static int take_header(Reader *reader) {
    Rows *rows = reader->rows;
    reader->header = TAKE(reader->cells, (Cells){0});
    StringList names = string_list_of(&reader->header.list);
    STRING_LIST_FOREACH (name, names)
        rows->width += *name != '\0';
    if (rows->width > LIMIT_COLUMNS)
        return error_set(reader->error, ERROR_LIMIT, "too many columns: the limit is %d",
                         LIMIT_COLUMNS);

    header_name_columns(names, reader->wanted, &rows->columns, reader->used);
    STRING_LIST_FOREACH (name, string_list_of(&rows->columns))
        for (const char *earlier = rows->columns.data; earlier < name;
             earlier += strlen(earlier) + 1)
            if (strcasecmp(earlier, name) == 0)
                return error_set(reader->error, ERROR_INVALID,
                                 "two columns are named '%s': rename one", name);
    return 0;
}

/* The first row of a table without a header gives the number of columns. */
static int take_width(Reader *reader) {
    const Cells *cells = &reader->cells;
    if (cells->n > LIMIT_COLUMNS)
        return error_set(reader->error, ERROR_LIMIT, "too many columns: the limit is %d",
                         LIMIT_COLUMNS);
    reader->header = (Cells){.n = cells->n, .filled = cells->n};
    buffer_append(&reader->header.list, cells->list.data, cells->list.size);
    for (; reader->rows->width < cells->n; reader->rows->width++) {
        _cleanup_free_ char *position = xasprintf("%zu", reader->rows->width + 1);
        STRING_LIST_FOREACH (name, reader->wanted)
            reader->used[reader->rows->width] |= !*name || streq(name, position);
        string_list_add(&reader->rows->columns, "");
    }
    return 0;
}

static bool is_number(const char *value) {
    return strpbrk(value, DIGITS) && value[strspn(value, DIGITS "+-.,eE")] == '\0';
}

/* Whether the first row has no number, while this one, the second, has. */
static bool follows_names(const Reader *reader) {
    bool has_number = false;
    STRING_LIST_FOREACH (value, string_list_of(&reader->header.list))
        if (is_number(value) || !*value)
            return false;
    STRING_LIST_FOREACH (value, string_list_of(&reader->cells.list))
        has_number |= is_number(value);
    return has_number;
}

static bool has_decimal_comma(const char *value) {
    const char *whole = value + (*value == '-'), *comma = whole + strspn(whole, DIGITS ".");
    return comma > whole && *comma == ',' && comma[1] && !comma[1 + strspn(comma + 1, DIGITS)];
}

/* What follows a comma, an apostrophe or a no-break space and three digits; or NULL. */
static const char *skip_thousands(const char *p) {
    p = startswith(p, ",") ?: startswith(p, "'") ?: startswith(p, "\u00a0") ?: startswith(p, "\u202f");
    return p && strspn(p, DIGITS) == 3 ? p + 3 : NULL;
}

static bool has_thousands(const char *value) {
    const char *first = value + (*value == '-'), *p = first + strspn(first, DIGITS);
    if (p == first || p > first + 3 || !skip_thousands(p))
        return false;
    for (const char *next; (next = skip_thousands(p));)
        p = next;
    return p[strspn(p, DIGITS ".,")] == '\0';
}

static Oddity find_oddity(const Reader *reader, const char *value) {
    size_t size = strlen(value);
    if (size == 0)
        return ODDITY_EMPTY;
    if (reader->found->separator != ',' && has_decimal_comma(value))
        return ODDITY_DECIMAL_COMMA;
    if (has_thousands(value))
        return ODDITY_THOUSANDS;
    if (*value == '#' && (streq(value, "#N/A") || strchr("!?", value[size - 1])))
        return ODDITY_SPREADSHEET_ERROR;
    if (strchr(value, '\x1b'))
        return ODDITY_ESCAPE_CODE;
    bool is_unit = streq(value, "-") || (strchr("([", *value) && strchr(")]", value[size - 1]) &&
                                         !strpbrk(value, DIGITS));
    return reader->rows->n == 0 && is_unit ? ODDITY_UNITS : ODDITY_NONE;
}

/* R's write.table starts each row with the row's name, for which the header has no cell. By default
 * it quotes names and header. With commas as separators, the extra value could also be half of a
 * number such as 0,5, so only a numeric row name counts there. */
static bool begins_with_row_name(const Reader *reader) {
    const Cells *cells = &reader->cells;
    return cells->filled == reader->header.n + 1 && cells->n == cells->filled &&
           *reader->found->start == '"' && *reader->row_start == '"' &&
           (reader->found->separator != ',' ||
            cells->list.data[strspn(cells->list.data, DIGITS)] == '\0');
}

static int check_width(const Reader *reader) {
    const Cells *cells = &reader->cells;
    size_t wanted = reader->header.filled + reader->has_row_names;
    if (cells->n >= wanted && cells->filled <= wanted)
        return 0;

    size_t n = cells->n < wanted ? cells->n : cells->filled;
    bool may_be_named = n == wanted + 1 && reader->rows->n == 0;
    return error_set(
        reader->error, ERROR_INVALID, "%zu value%s, but the %s has %zu%s\n%s%s", n,
        n == 1 ? "" : "s", reader->has_header ? "header" : "first row", reader->header.filled,
        reader->has_row_names ? ", after each row's name" : "",
        may_be_named ? "if each row begins with its name, as from R's write.table, name that "
                       "column in the header, or write the file with row.names = FALSE\notherwise, "
                     : "",
        n > wanted ? "put a value that holds the separator in \"quotes\", or give --separator"
                   : "fill the row up, or remove it");
}

static int take_values(Reader *reader) {
    const Cells *cells = &reader->cells, *header = &reader->header;
    /* Skip a repeat of the header, as in files that were concatenated. */
    if (reader->has_header && header->filled > 1 && cells->list.size == header->list.size &&
        memcmp(cells->list.data, header->list.data, cells->list.size) == 0)
        return 0;
    if (reader->rows->n == 0)
        reader->has_row_names = begins_with_row_name(reader);
    if (!reader->has_header && reader->rows->n == 1 && follows_names(reader))
        reader->odd_lines[ODDITY_NAMES] = reader->found->line;
    int r = check_width(reader);
    if (r < 0 || (r = rows_check_size(reader->rows->n + 1, 0, reader->error)) < 0)
        return r;

    const char *value = cells->list.data, *name = header->list.data;
    bool is_total = strcasecmp(value, "total") == 0 || strcasecmp(value, "grand total") == 0;
    reader->total_line =
        is_total && header->filled > 1 && reader->rows->n > 1 ? reader->row_line : 0;
    if (reader->has_row_names)
        value += strlen(value) + 1;
    for (size_t i = 0, column = 0; i < header->filled; i++) {
        if (*name || !reader->has_header) {
            string_list_add(&reader->rows->values, value);
            Oddity oddity = reader->used[column++] ? find_oddity(reader, value) : ODDITY_NONE;
            reader->odd_lines[oddity] = reader->odd_lines[oddity] ?: reader->row_line;
        }
        value += strlen(value) + 1;
        name += strlen(name) + 1;
    }
    reader->rows->n++;
    return 0;
}

static void on_cell(void *data, size_t size, void *userdata) {
    cells_add(data, size, &((Reader *)userdata)->cells);
}

static void on_row(_unused_ int terminator, void *userdata) {
    Reader *reader = userdata;
    if (reader->status == 0 && reader->cells.filled > 0) {
        if (reader->header.n > 0)
            reader->status = take_values(reader);
        else if (reader->has_header)
            reader->status = take_header(reader);
        else
            reader->status = take_width(reader) ?: take_values(reader);
    }
    buffer_truncate(&reader->cells.list, 0);
    reader->cells.n = reader->cells.filled = 0;
    reader->row_start = NULL;
}

/* Whether the line is a horizontal rule: Markdown's |---|:-:|, or a database client's +----+. */
static bool is_rule(const Reader *reader, const char *line, size_t size) {
    char separator = reader->found->separator;
    if (strspn(line, (char[]){'-', '=', '+', ':', '|', ' ', '\t', separator, '\0'}) < size)
        return false;
    bool is_below_header = separator == '|' && reader->rows->n == 0 && reader->rules.n == 0;
    return memmem(line, size, "---", 3) || memmem(line, size, "===", 3) ||
           (is_below_header && memchr(line, '-', size));
}

/* Whether a line below the header, and outside any quotes, is not a row. */
static bool skip_line(Reader *reader, const char *line, size_t size) {
    /* Markdown's code fence. */
    if (size == 3 && startswith(line, "```"))
        return true;
    /* psql ends its table with a count. */
    const char *after_count = *line == '(' ? line + 1 + strspn(line + 1, DIGITS) : "";
    if (reader->rules.n > 0 &&
        (startswith(after_count, " rows)") || startswith(after_count, " row)")))
        return true;

    Lines *kind = is_rule(reader, line, size)                                 ? &reader->rules
                  : !reader->keeps_comments && line[strspn(line, " ")] == '#' ? &reader->comments
                                                                              : NULL;
    if (kind && kind->n++ == 0)
        kind->first = reader->row_line;
    return kind != NULL;
}

/* The parser is fed a line at a time, so that an error can name its line. */
static int parse_lines(Reader *reader) {
    _cleanup_(csv_free) struct csv_parser parser;
    cells_parser_init(&parser, reader->found->separator,
                      CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);

    const char *text = reader->found->start;
    for (size_t line = reader->found->line; *text && reader->status == 0; line++) {
        const char *start = text;
        size_t size = strcspn(start, "\r\n");
        text += size + textfile_line_end(start + size);
        if (!reader->row_start) {
            reader->row_line = line;
            if ((reader->header.n > 0 || !reader->has_header) && skip_line(reader, start, size))
                continue;
            reader->row_start = start;
        }
        size = (size_t)(text - start);
        if (csv_parse(&parser, start, size, on_cell, on_row, reader) != size)
            return error_set(reader->error, ERROR_INVALID,
                             "a \" stands inside a value\n"
                             "put the whole value in quotes, and write each \" in it twice");
    }
    if (reader->status == 0 && csv_fini(&parser, on_cell, on_row, reader) != 0)
        return error_set(reader->error, ERROR_INVALID, "a \" is never closed");
    return reader->status;
}

static int read_rows(Reader *reader) {
    int r = parse_lines(reader);
    buffer_clear(&reader->header.list);
    buffer_clear(&reader->cells.list);
    return r;
}

static void warn_of_skipped(const char *name, Lines lines, const char *why) {
    _cleanup_buffer_ Buffer more = {0};
    if (lines.n > 1)
        buffer_printf(&more, ", with %zu more like it", lines.n - 1);
    if (lines.n > 0)
        message("%s, line %zu: skipped%s, as it %s\nif it is a task, put its first value in quotes",
                name, lines.first, buffer_string(&more), why);
}

static void warn(const Reader *reader, const char *name) {
    const char quoted[] = {'\'', reader->found->separator, '\'', '\0'};
    if (reader->found->rival)
        message("%s: its values are taken to be separated by %s, though '%c' would fit too\n"
                "to be sure, give --separator",
                name, reader->found->separator == '\t' ? "tabs" : quoted, reader->found->rival);
    warn_of_skipped(name, reader->comments, "begins with #");
    if (reader->found->separator != '|')
        warn_of_skipped(name, reader->rules, "is a line of dashes");
    if (reader->keeps_comments)
        message("%s: every row begins with #, so they are taken as tasks, not comments", name);
    if (reader->has_row_names)
        message("%s: each row has one value more than the header, so the first is left out as the "
                "row's name, as R's write.table gives it",
                name);
    for (Oddity oddity = ODDITY_NONE + 1; oddity < ODDITY_COUNT; oddity++)
        if (reader->odd_lines[oddity] > 0)
            message("%s, line %zu: %s", name, reader->odd_lines[oddity], oddity_warnings[oddity]);
}

int rows_from_table(Rows *rows, InputFile file, TableFormat format, Error *error) {
    _cleanup_buffer_ Buffer text = {0};
    const char *name = input_name(file.path);
    int r = input_read_text(file, LIMIT_ROWS_BYTES, TEXT_KEEP_LINE_ENDS, &text, error);
    if (r < 0)
        return r;
    const Header header = format.has_header
                              ? header_find(buffer_string(&text), format.separator, format.wanted)
                              : first_row_find(buffer_string(&text), format.separator);
    if (!header.start)
        return error_set(error, ERROR_INVALID, "%s is empty, so there is nothing to queue", name);

    const Reader fresh = {.rows = rows,
                          .found = &header,
                          .wanted = format.wanted,
                          .has_header = format.has_header,
                          .error = error};
    Reader reader = fresh;
    r = read_rows(&reader);
    /* If every row begins with #, they are data, such as colours (#ff0000) or ticket numbers. */
    if (r >= 0 && rows->n == 0 && reader.comments.n > 0) {
        rows_clear(rows);
        reader = fresh;
        reader.keeps_comments = true;
        r = read_rows(&reader);
    }
    if (r < 0) {
        error_prefix(error, "%s, line %zu: ", name, reader.row_line);
        return r;
    }

    if (rows->n == 0 && !format.has_header)
        return error_set(error, ERROR_INVALID, "%s has no rows, so there is nothing to queue",
                         name);
    if (rows->n == 0)
        return error_set(error, ERROR_INVALID, "%s has no rows below its header on line %zu", name,
                         header.line);
    if (reader.total_line > 0)
        return error_set(error, ERROR_INVALID,
                         "%s, line %zu: the last row looks like the table's total\n"
                         "remove it, or move it up if it is a task",
                         name, reader.total_line);
    warn(&reader, name);
    return 0;
}
