/* The parameters of a submit that makes many tasks: an array of indices, or rows of values. */
#pragma once

#include "base/alloc.h"
#include "protocol/dict.h"

/* A script finds value N of its row in this variable, with N appended. */
#define SWEEP_VALUE_VARIABLE "CGSCHED_VALUE_"

typedef struct SweepRun {
    uint64_t row; /* the row of its first index */
    uint64_t first, step;
} SweepRun;

/* A zeroed Sweep is no sweep: nothing in a text is replaced. */
typedef struct Sweep {
    uint64_t n_rows;
    uint64_t max_running; /* from "%MAX"; or 0 */
    bool commands;        /* each row is a shell line */
    const char *marker;   /* the placeholder of an index or a nameless column: "{}", or -I's */
    VECTOR(SweepRun) runs;
    VECTOR(const char *) columns; /* the column with an empty name is the marker's */
    VECTOR(char *) folded;        /* casefold() of each name; empty if all names are ASCII */
    VECTOR(const char *) rows;    /* each row's first value */
} Sweep;

/* Reads "array", "columns", "rows", "commands" and "replace" from normalized options, which must
 * outlive the sweep. Clear the sweep after a failure too. */
int sweep_init(Sweep *sweep, const Dict *options, Error *error);
void sweep_clear(Sweep *sweep);

/* $CGSCHED_INDEX: the array's index, or else the row's number from 0. */
uint64_t sweep_index(const Sweep *sweep, uint64_t row);
/* For rows of values only. */
const char *sweep_value(const Sweep *sweep, uint64_t row, size_t column);

typedef struct SweepDigits {
    char text[24];
} SweepDigits;

/* What a placeholder stands for: a value, or an array's index, which is written into `digits`. */
const char *sweep_text(const Sweep *sweep, uint64_t row, size_t column, SweepDigits *digits);

/* The length of the placeholder at p, which points into text, or 0 if there is none. An array's
 * index is column 0. */
size_t sweep_match(const Sweep *sweep, const char *text, const char *p, size_t *ret_column);

typedef enum SweepQuoting {
    SWEEP_PLAIN,
    /* For a script that is run. A value that is not plainly harmless goes in as a reference to its
     * variable, so the shell never reads it as code, however the script is quoted. */
    SWEEP_SHELL,
    /* For a script that is shown: the values themselves, quoted. */
    SWEEP_SHELL_SHOWN,
} SweepQuoting;

/* Appends text with its placeholders replaced. Returns whether it had any. `quoting` must be
 * SWEEP_PLAIN: a script is filled in as a whole, by sweep_command(). */
bool sweep_expand(const Sweep *sweep, uint64_t row, const char *text, SweepQuoting quoting,
                  Buffer *out);

/* sweep-command.c */

/* Appends a row's command as a list, from the options "argv", "shell" and "bash". `quoting` is
 * SWEEP_SHELL or SWEEP_SHELL_SHOWN. */
void sweep_command(const Sweep *sweep, uint64_t row, const Dict *options, SweepQuoting quoting,
                   Buffer *list);

/* Refuses a shell line ("argv" with "shell" or "bash") in which some value of the sweep would not
 * arrive as the same text. Anything else passes, a zeroed Sweep too. */
int sweep_check_script(const Sweep *sweep, const Dict *options, Error *error);

/* A value that the command hands to eval, trap, ssh or sh -c, which would read it as code. NULL if
 * there is none, or if all of them are plain words. */
const char *sweep_find_value_read_as_code(const Sweep *sweep, const Dict *options);
