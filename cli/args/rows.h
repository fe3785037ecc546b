/* A sweep's values, as they are read from files and flags. */
#pragma once

#include "cli/args/input.h"
#include "protocol/dict.h"

/* Both buffers are lists of strings. A zeroed Rows has no columns. */
typedef struct Rows {
    Buffer columns, values;
    size_t width;
    uint64_t n;
} Rows;

void rows_clear(Rows *rows);
#define _cleanup_rows_ _cleanup_(rows_clear)

typedef enum LineKind {
    LINES_OF_VALUES,
    LINES_OF_COMMANDS, /* comments are skipped */
} LineKind;

/* Adds a row to one column. */
void rows_add_value(Rows *rows, const char *value, size_t size);
/* Whether one request can hold so many rows, with so many bytes of values. */
int rows_check_size(uint64_t n, uint64_t bytes, Error *error);

/* The readers warn on stderr of what may not be meant as it is read. */

/* One column, {}, with a row for each line that is not blank, or each string that ends in a NUL. */
int rows_from_lines(Rows *rows, InputFile file, LineKind kind, bool nul_separated, Error *error);
/* One column from "lr=0.1,0.01" or "seed=1-5". */
int rows_from_axis(Rows *rows, const char *text, Error *error);
/* A CSV or TSV file. `wanted` are the names in braces in the command, by which the header is known.
 * `separator` is 0 to find it out. */
int rows_from_table(Rows *rows, InputFile file, char separator, StringList wanted, Error *error);

/* Joins each row with each of `more`, which vary faster. */
int rows_cross(Rows *rows, const Rows *more, Error *error);
/* Sets the option "rows". */
int rows_into_request(const Rows *rows, cgsched_options *request, Error *error);
