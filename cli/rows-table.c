/* A table as people save it.
 *
 * Its separator is not stated, and a title may stand above its header. Both are settled by trying
 * each separator on the first lines: the header is the line that has the most of the names that the
 * command uses. From there on, the file is read strictly. */
#include <csv.h>
#include <ctype.h>

#include "base/limits.h"
#include "cli/input.h"
#include "cli/message.h"
#include "cli/rows.h"

#define SEPARATORS ",;\t|"
#define HEADER_SEARCH_LINES 100

typedef struct Cells {
    Buffer list;
    size_t n, filled; /* all, and up to the last that is not empty */
} Cells;

typedef struct Header {
    const char *start;
    size_t line, matches, width;
    char separator;
} Header;

typedef struct Reader {
    Rows *rows;
    StringList wanted;
    Cells header, cells;
    char separator;
    size_t line, row_line; /* that is being read; where its row began */
    size_t total_line;     /* the latest row, if it looks like a sum */
    size_t odd_line;       /* the first with a value that may not be meant */
    const char *oddity;
    int status;
    Error *error;
} Reader;

/* Steps over what does not tell names apart: "Batch Size" is {batch_size}. */
static const char *skip_joints(const char *p) {
    for (;;) {
        if (*p && strchr(" \t\n_-", *p))
            p++;
        else if (startswith(p, "\xc2\xa0"))
            p += 2;
        else
            return p;
    }
}

static bool names_match(const char *a, const char *b) {
    for (;; a++, b++) {
        a = skip_joints(a);
        b = skip_joints(b);
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return false;
        if (!*a)
            return true;
    }
}

/* The command's spelling of a column's name, or NULL if it does not use it. */
static const char *find_wanted(StringList wanted, const char *name) {
    const char *loose = NULL;
    STRING_LIST_FOREACH (candidate, wanted) {
        if (*name && strcasecmp(candidate, name) == 0)
            return name;
        if (*skip_joints(name) && names_match(candidate, name))
            loose = candidate;
    }
    return loose;
}

static void add_cell(void *data, size_t size, void *userdata) {
    Cells *cells = userdata;
    buffer_append(&cells->list, data, size);
    buffer_putc(&cells->list, '\0');
    cells->n++;
    if (size > 0)
        cells->filled = cells->n;
}

static void parser_init(struct csv_parser *parser, char separator, unsigned char options) {
    must(csv_init(parser, options));
    csv_set_delim(parser, (unsigned char)separator);
}

static void consider_header(Header *best, Header candidate, size_t size, StringList wanted) {
    _cleanup_(csv_free) struct csv_parser parser;
    Cells cells = {0};
    parser_init(&parser, candidate.separator, 0);
    csv_parse(&parser, candidate.start, size, add_cell, NULL, &cells);
    csv_fini(&parser, add_cell, NULL, &cells);

    STRING_LIST_FOREACH (name, string_list_of(&cells.list)) {
        candidate.matches += find_wanted(wanted, name) != NULL;
        candidate.width += *name != '\0';
    }
    buffer_clear(&cells.list);
    if ((CMP(candidate.matches, best->matches) ?: CMP(candidate.width, best->width)) > 0)
        *best = candidate;
}

static Header find_header(const char *text, char separator, StringList wanted) {
    Header best = {0};
    for (size_t line = 1, size; *text && line <= HEADER_SEARCH_LINES; line++, text += size + 1) {
        size = strcspn(text, "\n");
        /* Excel's own way to name the separator. */
        if (line == 1 && size == 5 && startswith(text, "sep=")) {
            separator = separator ?: text[4];
            continue;
        }
        const char *candidates = separator ? (char[]){separator, '\0'} : SEPARATORS;
        for (const char *p = candidates; *p; p++)
            consider_header(&best, (Header){.start = text, .line = line, .separator = *p}, size,
                            wanted);
    }
    return best;
}

static int take_header(Reader *reader) {
    Rows *rows = reader->rows;
    reader->header = TAKE(reader->cells, (Cells){0});
    STRING_LIST_FOREACH (given, string_list_of(&reader->header.list)) {
        const char *name = find_wanted(reader->wanted, given) ?: given;
        if (!*name)
            continue;
        STRING_LIST_FOREACH (earlier, string_list_of(&rows->columns))
            if (strcasecmp(earlier, name) == 0)
                return error_set(reader->error, ERROR_INVALID,
                                 "two columns are named '%s': rename one", name);
        string_list_add(&rows->columns, name);
        if (++rows->width > LIMIT_COLUMNS)
            return error_set(reader->error, ERROR_LIMIT, "too many columns: the limit is %d",
                             LIMIT_COLUMNS);
    }
    return 0;
}

static bool has_decimal_comma(const char *value) {
    static const char digits[] = "0123456789";
    const char *comma = value + (*value == '-'), *whole = comma;
    comma += strspn(comma, digits);
    return comma > whole && *comma == ',' && comma[1] && !comma[1 + strspn(comma + 1, digits)];
}

/* Values are only text here, so one that looks wrong is passed on, with a warning. */
static const char *find_oddity(const Reader *reader, const char *value) {
    size_t size = strlen(value);
    if (size == 0)
        return "a value that the command uses is empty";
    if (reader->separator != ',' && has_decimal_comma(value))
        return "a number has a decimal comma, and is passed on as it is written";
    bool is_unit = streq(value, "-") || (strchr("([", *value) && strchr(")]", value[size - 1]) &&
                                         !strpbrk(value, "0123456789"));
    return reader->rows->n == 0 && is_unit ? "this may be a row of units, but is taken as a task"
                                           : NULL;
}

static int take_values(Reader *reader) {
    const Cells *cells = &reader->cells, *header = &reader->header;
    if (cells->n < header->filled || cells->filled > header->filled) {
        size_t n = cells->n < header->filled ? cells->n : cells->filled;
        return error_set(
            reader->error, ERROR_INVALID, "%zu value%s, but the header has %zu\n%s", n,
            n == 1 ? "" : "s", header->filled,
            n > header->filled
                ? "put a value that holds the separator in \"quotes\", or give --separator"
                : "fill the row up, or remove it");
    }
    /* Files that were joined end to end. */
    if (header->filled > 1 && cells->list.size == header->list.size &&
        memcmp(cells->list.data, header->list.data, cells->list.size) == 0)
        return 0;

    const char *value = cells->list.data, *name = header->list.data;
    bool is_total = strcasecmp(value, "total") == 0 || strcasecmp(value, "grand total") == 0;
    reader->total_line =
        is_total && header->filled > 1 && reader->rows->n > 1 ? reader->row_line : 0;
    for (size_t i = 0; i < header->filled; i++) {
        if (*name)
            string_list_add(&reader->rows->values, value);
        if (!reader->oddity && find_wanted(reader->wanted, name)) {
            reader->oddity = find_oddity(reader, value);
            reader->odd_line = reader->row_line;
        }
        value += strlen(value) + 1;
        name += strlen(name) + 1;
    }
    reader->rows->n++;
    return 0;
}

static void on_cell(void *data, size_t size, void *userdata) {
    add_cell(data, size, &((Reader *)userdata)->cells);
}

static void on_row(_unused_ int terminator, void *userdata) {
    Reader *reader = userdata;
    if (reader->status == 0 && reader->cells.filled > 0)
        reader->status = reader->header.n == 0 ? take_header(reader) : take_values(reader);
    buffer_truncate(&reader->cells.list, 0);
    reader->cells.n = reader->cells.filled = 0;
    if (reader->status == 0)
        reader->row_line = reader->line + 1;
}

/* The parser is fed a line at a time, so that an error can name its line. */
static int read_rows(Reader *reader, const Header *header) {
    _cleanup_(csv_free) struct csv_parser parser;
    parser_init(&parser, header->separator, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    reader->line = reader->row_line = header->line;

    for (const char *text = header->start; *text && reader->status == 0; reader->line++) {
        size_t size = strcspn(text, "\n") + 1;
        if (csv_parse(&parser, text, size, on_cell, on_row, reader) != size)
            return error_set(reader->error, ERROR_INVALID,
                             "a \" stands inside a value\n"
                             "put the whole value in quotes, and write each \" in it twice");
        text += size;
    }
    if (reader->status == 0 && csv_fini(&parser, on_cell, on_row, reader) != 0)
        return error_set(reader->error, ERROR_INVALID, "a \" is never closed");
    return reader->status;
}

int rows_from_table(Rows *rows, const char *path, char separator, StringList wanted, Error *error) {
    _cleanup_buffer_ Buffer text = {0};
    int r = input_read_text(path, &text, error);
    if (r < 0)
        return r;
    Header header = find_header(buffer_string(&text), separator, wanted);
    if (!header.start)
        return error_set(error, ERROR_INVALID, "%s is empty, so there is nothing to queue",
                         input_name(path));

    Reader reader = {.rows = rows, .wanted = wanted, .separator = header.separator, .error = error};
    r = read_rows(&reader, &header);
    buffer_clear(&reader.header.list);
    buffer_clear(&reader.cells.list);
    if (r < 0) {
        error_prefix(error, "%s, line %zu: ", input_name(path), reader.row_line);
        return r;
    }
    if (rows->n == 0)
        return error_set(error, ERROR_INVALID, "%s has no rows below its header on line %zu",
                         input_name(path), header.line);
    if (reader.total_line > 0)
        return error_set(error, ERROR_INVALID,
                         "%s, line %zu: the last row looks like the table's total\n"
                         "remove it, or move it up if it is a task",
                         input_name(path), reader.total_line);
    if (reader.oddity)
        message("%s, line %zu: %s", input_name(path), reader.odd_line, reader.oddity);
    return 0;
}
