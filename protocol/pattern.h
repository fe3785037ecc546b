/* Slurm's patterns in the names of output files, such as "logs/%x-%A_%3a.out". */
#pragma once

#include "protocol/sweep.h"

/* What the patterns stand for. One whose value is 0 or NULL stays as it is. */
typedef struct PatternValues {
    TaskId id;         /* %j */
    TaskId first_id;   /* %A */
    TaskId last_id;    /* %L */
    const char *name;  /* %x */
    const char *user;  /* %u */
    const char *gpus;  /* %g */
    uint32_t restarts; /* %r, the attempts before this one; 0 is a value */
} PatternValues;

/* Finds the next '%' that is outside a placeholder's braces, or returns NULL. `ret_letter` gets the
 * character that follows it and its width, and `ret_end` what comes after that. */
const char *pattern_next(const char *text, char *ret_letter, const char **ret_end);
bool pattern_is_known(char letter);
/* Whether the text, which may be NULL, can have patterns: it has a '%', and the sweep's own
 * placeholder (from -I) has none. */
bool pattern_applies(const Sweep *sweep, const char *text);
/* Whether the text has a pattern with one of these letters. */
bool pattern_uses(const char *text, const char *letters);

/* Appends text with its patterns and its sweep's placeholders replaced. Replaced text is not
 * expanded again. %a is the row's index. */
void pattern_expand(const char *text, const PatternValues *values, const Sweep *sweep, uint64_t row,
                    Buffer *out);
