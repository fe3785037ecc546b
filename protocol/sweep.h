/* The parameters of a submit that makes many tasks: an array of indices, or rows of values. */
#pragma once

#include "base/alloc.h"
#include "protocol/dict.h"

/* A script finds its values in variables of this name, with a number from 0 appended. */
#define SWEEP_VALUE_VARIABLE "CGSCHED_VALUE_"

typedef struct SweepRun {
    uint64_t row; /* the row of its first index */
    uint64_t first, step;
} SweepRun;

/* A zeroed Sweep is no sweep: nothing in a text is replaced.
 *
 * A row is what one task gets. It has a value for each column, or with "batch", that many values
 * for each column; the last row may then be shorter. */
typedef struct Sweep {
    uint64_t n_rows;
    uint64_t max_running; /* from "%MAX"; or 0 */
    bool is_literal;      /* its texts have no placeholders */
    bool commands;        /* each row is a shell line */
    const char *marker;   /* the placeholder of an index or of nameless columns: "{}", or -I's */
    VECTOR(SweepRun) runs;
    VECTOR(const char *) columns; /* those with an empty name are the marker's */
    VECTOR(char *) folded;        /* casefold() of each name; empty if all names are ASCII */
    VECTOR(const char *) rows;    /* each row's first value */
    size_t n_nameless;            /* columns */
    size_t batch;                 /* 1 without "batch" */
    size_t n_values;              /* in all rows */

    /* Which of GNU parallel's placeholders it has. A sweep that the first release stored has
     * none, as its command may use those texts for something else. */
    bool has_modifiers; /* {NAME.}, {NAME/} and so on */
    bool has_symbols;   /* {.}, {/}, {1}, {#}, {%} and so on; not with "replace" */
    bool has_positions; /* of those, the ones with a number */
    uint32_t slot;      /* for {%}, which is left as it is while this is 0; see sweep_in_slot() */
} Sweep;

/* Reads "array", "columns", "rows", "batch", "commands" and "replace" from normalized options,
 * which must outlive the sweep. Which of GNU parallel's placeholders it has depends also on "argv",
 * "env", "cwd" and "stdin-file". Clear the sweep after a failure too. */
int sweep_init(Sweep *sweep, const Dict *options, Error *error);
void sweep_clear(Sweep *sweep);

/* These keep the choice of GNU parallel's placeholders in a submit's record, which lacks the
 * command. Its tasks thus run as they were checked, also after a retry or an upgrade. */
void sweep_save_symbols(const Sweep *sweep, Dict *record);
void sweep_restore_symbols(Sweep *sweep, const Dict *record);

/* $CGSCHED_INDEX: the array's index, or else the row's number from 0. */
uint64_t sweep_index(const Sweep *sweep, uint64_t row);
/* These two are for rows of values only. Of a batch, the first gives the column's first value. */
const char *sweep_value(const Sweep *sweep, uint64_t row, size_t column);
size_t sweep_row_size(const Sweep *sweep, uint64_t row);

/* A view of the sweep in which {%} is the slot's number. It must not be cleared. */
static inline Sweep sweep_in_slot(const Sweep *sweep, uint32_t slot) {
    Sweep view = *sweep;
    view.slot = slot;
    return view;
}

/* sweep-expand.c */

typedef enum SweepQuoting {
    SWEEP_PLAIN,
    /* For a script that is run. A value that is not plainly harmless goes in as a reference to its
     * variable, so the shell never reads it as code, however the script is quoted. */
    SWEEP_SHELL,
    /* For a script that is shown: the values themselves, quoted. */
    SWEEP_SHELL_SHOWN,
} SweepQuoting;

/* Appends text with its placeholders replaced; several values are joined by spaces. Returns whether
 * it had any. `quoting` must be SWEEP_PLAIN: a script is filled in as a whole, by
 * sweep_command(). */
bool sweep_expand(const Sweep *sweep, uint64_t row, const char *text, SweepQuoting quoting,
                  Buffer *out);
/* Adds the words to a list, with their placeholders replaced. A word with a placeholder that stands
 * for several values is added once for each. */
void sweep_expand_words(const Sweep *sweep, uint64_t row, StringList words, Buffer *list);

static inline void sweep_expand_word(const Sweep *sweep, uint64_t row, const char *word,
                                     Buffer *list) {
    sweep_expand_words(sweep, row, (StringList){word, strlen(word) + 1}, list);
}

/* sweep-command.c */

/* Appends a row's command as a list, from the options "argv", "shell" and "bash". `quoting` is
 * SWEEP_SHELL or SWEEP_SHELL_SHOWN. */
void sweep_command(const Sweep *sweep, uint64_t row, const Dict *options, SweepQuoting quoting,
                   Buffer *list);

/* Adds to a list the NAME=VALUE of each variable that a row's SWEEP_SHELL command may refer to. */
void sweep_variables(const Sweep *sweep, uint64_t row, const Dict *options, Buffer *list);

/* Refuses a shell line ("argv" with "shell" or "bash") in which some value of the sweep would not
 * arrive as the same text. Anything else passes, a zeroed Sweep too. */
int sweep_check_script(const Sweep *sweep, const Dict *options, Error *error);

/* A value that the command hands to eval, trap, ssh or sh -c, which would read it as code. NULL if
 * there is none, or if all of them are plain words. */
const char *sweep_find_value_read_as_code(const Sweep *sweep, const Dict *options);
