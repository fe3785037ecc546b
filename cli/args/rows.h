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
    LINES_IN_STEP,     /* with other files' lines, so a blank line before the last is a value too */
    LINES_OF_COMMANDS, /* comments are skipped */
} LineKind;

typedef struct LineFormat {
    LineKind kind;
    bool nul_separated;
    const char *delimiter; /* in place of line ends; or NULL */
    uint64_t batch;        /* how many lines make one task */
} LineFormat;

typedef struct TableFormat {
    char separator; /* 0 to detect it */
    bool has_header;
    StringList wanted; /* the names in braces in the command, which identify the header line */
} TableFormat;

/* Adds a row to Rows that have a single column. */
void rows_add_value(Rows *rows, const char *value, size_t size);
/* Fails if one request cannot hold n tasks with that many bytes of values. */
int rows_check_size(uint64_t n, uint64_t bytes, Error *error);

/* The three readers below warn on stderr of input that may not mean what they take it for. */

/* Reads one column, {}: a row for each line that is not blank, or each string that ends in a NUL
 * or the delimiter. */
int rows_from_lines(Rows *rows, InputFile file, LineFormat format, Error *error);
/* Reads one column from "lr=0.1,0.01" or "seed=1-5". */
int rows_from_axis(Rows *rows, const char *text, Error *error);
/* Reads a CSV or TSV file. Without a header, its columns have no names. */
int rows_from_table(Rows *rows, InputFile file, TableFormat format, Error *error);

/* Replaces the rows by their cross product with `more`, whose rows vary faster. `batch` rows make
 * one task. */
int rows_cross(Rows *rows, const Rows *more, uint64_t batch, Error *error);
/* Puts each row of `more` beside the row of the same number. Of the two, the one with fewer rows
 * starts again from its first. */
int rows_link(Rows *rows, const Rows *more, Error *error);
/* Sets the options "columns" and "rows". */
int rows_into_request(const Rows *rows, cgsched_options *request, Error *error);
