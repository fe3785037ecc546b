#include "cli/args/table-header.h"

#include "base/alloc.h"
#include "base/casefold.h"
#include "base/textfile.h"

#define SEPARATORS ",;\t|"
#define HEADER_SEARCH_LINES 100
#define LONGEST_HEADER (1 << 20) /* no more of a line is searched for names */

void cells_parser_init(struct csv_parser *parser, char separator, unsigned char options) {
    must(csv_init(parser, options));
    csv_set_delim(parser, (unsigned char)separator);
}

void cells_add(void *data, size_t size, void *userdata) {
    Cells *cells = userdata;
    buffer_append(&cells->list, data, size);
    buffer_putc(&cells->list, '\0');
    cells->n++;
    if (size > 0)
        cells->filled = cells->n;
}

typedef char *KeyFunction(const char *name);

static char *caseless_key(const char *name) {
    return casefold(name, strlen(name));
}

/* The name without case, spaces, _, - or a leading #, so that "Batch Size" matches {batch_size},
 * and NumPy's "# lr" matches {lr}. */
static char *loose_key(const char *name) {
    char *key = caseless_key(name + (*name == '#')), *end = key;
    for (const char *p = key; *p; p++) {
        if (startswith(p, "\xc2\xa0"))
            p++;
        else if (!strchr(" \t\r\n_-", *p))
            *end++ = *p;
    }
    *end = '\0';
    return key;
}

static void add_keys(StringList names, KeyFunction *key_of, Buffer *keys) {
    STRING_LIST_FOREACH (name, names) {
        _cleanup_free_ char *key = key_of(name);
        string_list_add(keys, key);
    }
    must(buffer_status(keys));
}

/* Returns the first of `names` that has the same key as `name`, or NULL. `keys` holds their
 * keys. */
static const char *find_by_key(StringList names, const Buffer *keys, KeyFunction *key_of,
                               const char *name) {
    _cleanup_free_ char *key = key_of(name);
    const char *other = buffer_string(keys);
    STRING_LIST_FOREACH (candidate, names) {
        if (*key && streq(key, other))
            return candidate;
        other += strlen(other) + 1;
    }
    return NULL;
}

void header_name_columns(StringList cells, StringList wanted, Buffer *columns, bool *used) {
    _cleanup_buffer_ Buffer cell_keys = {0}, wanted_keys = {0}, missing = {0}, missing_keys = {0};
    add_keys(cells, caseless_key, &cell_keys);
    add_keys(wanted, caseless_key, &wanted_keys);
    STRING_LIST_FOREACH (name, wanted)
        if (!find_by_key(cells, &cell_keys, caseless_key, name))
            string_list_add(&missing, name);
    add_keys(string_list_of(&missing), loose_key, &missing_keys);

    STRING_LIST_FOREACH (cell, cells) {
        if (!*cell)
            continue;
        const char *name =
            find_by_key(wanted, &wanted_keys, caseless_key, cell)
                ? cell
                : find_by_key(string_list_of(&missing), &missing_keys, loose_key, cell);
        string_list_add(columns, name ?: cell);
        *used++ = name != NULL;
    }
}

static Cells split_line(const char *line, size_t size, char separator) {
    _cleanup_(csv_free) struct csv_parser parser;
    Cells cells = {0};
    cells_parser_init(&parser, separator, 0);
    csv_parse(&parser, line, MIN(size, LONGEST_HEADER), cells_add, NULL, &cells);
    csv_fini(&parser, cells_add, NULL, &cells);
    return cells;
}

/* Excel lets a first line such as "sep=;" name the separator. */
static bool names_separator(const char *line, size_t size) {
    return size == 5 && startswith(line, "sep=");
}

typedef struct Search {
    StringList wanted;
    Buffer keys;
    Header best;
} Search;

static void consider(Search *search, Header candidate, size_t size) {
    Cells cells = split_line(candidate.start, size, candidate.separator);
    STRING_LIST_FOREACH (name, string_list_of(&cells.list)) {
        if (!*name)
            continue;
        candidate.matches += find_by_key(search->wanted, &search->keys, loose_key, name) != NULL;
        candidate.width++;
    }
    buffer_clear(&cells.list);

    const Header *best = &search->best;
    int order = CMP(candidate.matches, best->matches)
                    ?: CMP(best->is_comment, candidate.is_comment) ?: CMP(candidate.width, best->width);
    if (candidate.width > 0 && (!best->start || order > 0))
        search->best = candidate;
}

/* R's write.table puts spaces between quoted names, and numbers its rows. */
static bool has_spaces_between_quotes(const char *line, size_t size, const char *next) {
    return *line == '"' && (memmem(line, size, "\" \"", 3) || startswith(next, "\"1\" "));
}

Header header_find(const char *text, char separator, StringList wanted) {
    Search search = {.wanted = wanted};
    add_keys(wanted, loose_key, &search.keys);
    for (size_t line = 1; *text && line <= HEADER_SEARCH_LINES; line++) {
        Header candidate = {.start = text, .line = line, .is_comment = *text == '#'};
        size_t size = strcspn(text, "\r\n");
        text += size + textfile_line_end(text + size);
        if (line == 1 && names_separator(candidate.start, size)) {
            separator = separator ?: candidate.start[4];
            continue;
        }

        const char *separators = separator ? (char[]){separator, '\0'}
                                 : has_spaces_between_quotes(candidate.start, size, text)
                                     ? " " SEPARATORS
                                     : SEPARATORS;
        while ((candidate.separator = *separators++))
            consider(&search, candidate, size);
    }
    buffer_clear(&search.keys);
    return search.best;
}

Header first_row_find(const char *text, char separator) {
    /* Those that are least likely to be part of a value come first, and win a tie. */
    static const char separators[] = "\t;|,";
    size_t n_split[sizeof(separators) - 1] = {0};
    Header first = {0};
    for (size_t line = 1; *text && (line <= HEADER_SEARCH_LINES || !first.start); line++) {
        const char *start = text;
        size_t size = strcspn(text, "\r\n");
        text += size + textfile_line_end(text + size);
        if (line == 1 && names_separator(start, size))
            separator = separator ?: start[4];
        else if (!first.start && strspn(start, " \t") < size)
            first = (Header){.start = start, .line = line};
        for (size_t i = 0; first.start && i < ELEMENTSOF(n_split); i++) {
            Cells cells = split_line(start, size, separators[i]);
            n_split[i] += cells.n > 1;
            buffer_clear(&cells.list);
        }
    }

    first.separator = separator ?: ',';
    for (size_t i = 0, most = 0; !separator && i < ELEMENTSOF(n_split); i++)
        if (n_split[i] > most) {
            most = n_split[i];
            first.separator = separators[i];
            first.rival = '\0';
        } else if (n_split[i] == most && most > 0)
            first.rival = separators[i];
    return first;
}
