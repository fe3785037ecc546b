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
    size_t n, filled; /* the count of all, and the count up to the last that is not empty */
} Cells;

typedef struct Header {
    const char *start; /* NULL if the text has only blank lines */
    size_t line;
    char separator;
    char rival; /* another separator that fits as many lines of a table without a header; or 0 */
    size_t matches, width;
    bool is_comment;
} Header;

void cells_parser_init(struct csv_parser *parser, char separator, unsigned char options);
/* A callback for libcsv, whose userdata is a Cells. */
void cells_add(void *data, size_t size, void *userdata);

/* `wanted` are the names in braces in the command. `separator` is 0 to detect it. */
Header header_find(const char *text, char separator, StringList wanted);

/* The same for a table without a header. It gives the first line that is not blank, and the
 * separator that splits the most lines. */
Header first_row_find(const char *text, char separator);

/* Adds a column for each of `cells` that is not empty, and notes in `used` whether the command uses
 * it. If the command spells a name differently, as {batch_size} for "Batch Size", the column gets
 * the command's spelling. */
void header_name_columns(StringList cells, StringList wanted, Buffer *columns, bool *used);
