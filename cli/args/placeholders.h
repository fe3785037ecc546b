/* Finds the placeholders of a submit that will not do what they seem to. Braces also belong to awk,
 * find and JSON, so most findings are only warnings.
 *
 * The functions take the submit's `texts` as a dictionary: strings and lists under the keys of a
 * request. */
#pragma once

#include "protocol/limits.h"
#include "protocol/sweep.h"

typedef struct PlaceholderReport {
    Buffer warnings;          /* a string list, short and without repeats */
    bool used[LIMIT_COLUMNS]; /* for each column, whether a placeholder stands for it */
} PlaceholderReport;

static inline void placeholder_report_clear(PlaceholderReport *report) {
    buffer_clear(&report->warnings);
}

/* Adds to the list `names` each name in braces, from the options that take placeholders. */
void placeholders_collect(const Dict *texts, Buffer *names);

/* Fills in the report. Fails only if the texts have names in braces, and none of them is a column
 * of the sweep. */
int placeholders_check(const Sweep *sweep, const Dict *texts, PlaceholderReport *report,
                       Error *error);
