/* What `top` shows, as one line of words: ids, states, group=NAME, name=GLOB, user=NAME,
 * queue=NAME, since=WHEN and until=WHEN, which the scheduler applies, and text to find in the rows
 * that it sends. */
#pragma once

#include "cli/args/period.h"
#include "cli/output/library.h"

typedef struct Filter {
    char *line;
    cgsched_options *selection; /* NULL for every task */
    Period period;
    bool unfolds;    /* it selects single tasks, so sweeps are not folded */
    unsigned states; /* a bit for each State that can match */
    VECTOR(char *) texts;
} Filter;

/* Clear the filter after a failure too. */
int filter_parse(Filter *filter, const char *line, Error *error);
void filter_clear(Filter *filter);
/* Whether a task or a submit has all of the texts. */
bool filter_finds(const Filter *filter, const cgsched_record *record);
