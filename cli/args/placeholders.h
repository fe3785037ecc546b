/* Finds the placeholders of a submit that will not do what they seem to.
 *
 * Braces also belong to awk, find and JSON, so most findings are only warnings. The functions take
 * the submit's texts in a dictionary: strings and lists under the keys of a request. */
#pragma once

#include "protocol/limits.h"
#include "protocol/sweep.h"

typedef struct PlaceholderReport {
    Buffer warnings;          /* a list, without repeats, and of a few at most */
    bool used[LIMIT_COLUMNS]; /* for each column, whether a placeholder stands for it */
} PlaceholderReport;

static inline void placeholder_report_clear(PlaceholderReport *report) {
    buffer_clear(&report->warnings);
}

/* Adds everything in braces, wherever a placeholder can stand, to a list. */
void placeholders_collect(const Dict *texts, Buffer *names);

/* Fails only if the texts have names in braces, and none is one of the sweep's columns. */
int placeholders_check(const Sweep *sweep, const Dict *texts, PlaceholderReport *report,
                       Error *error);
