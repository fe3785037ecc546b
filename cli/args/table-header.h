/* Finds the header of a table, and its separator, by the names that the command uses.
 *
 * The separator is not stated, and a title may stand above the header. Both are settled by trying
 * each separator on the first lines: the header is the line that has the most of those names. */
#pragma once

#include <csv.h>

#include "protocol/dict.h"

/* The values of one row. */
typedef struct Cells {
    Buffer list;
    size_t n, filled; /* all, and up to the last that is not empty */
} Cells;

typedef struct Header {
    const char *start; /* NULL if the text has only blank lines */
    size_t line;
    char separator;
    size_t matches, width;
    bool is_comment;
} Header;

void cells_parser_init(struct csv_parser *parser, char separator, unsigned char options);
/* A callback for libcsv, whose userdata is a Cells. */
void cells_add(void *data, size_t size, void *userdata);

/* `separator` is 0 to find it out. */
Header header_find(const char *text, char separator, StringList wanted);

/* Adds a column for each of `cells` that is not empty, and sets its place in `used` if the command
 * uses it. Where a sweep would not match the command's spelling to the header's, as with
 * {batch_size} and "Batch Size", the column gets the command's. */
void header_name_columns(StringList cells, StringList wanted, Buffer *columns, bool *used);
