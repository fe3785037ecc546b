/* The filters "since" and "until", as flags, as keys of a step and as words of top's filter. */
#pragma once

#include "base/clock.h"
#include "cli/output/library.h"

/* The bounds that were read so far. Start from a zeroed one. */
typedef struct Period {
    usec_t now; /* both bounds count back from this, so that equal texts give equal times */
    usec_t since, until;
    bool has_until;
} Period;

static inline bool is_period_key(const char *key) {
    return streq(key, "since") || streq(key, "until");
}

/* Reads the bound named by `key` with parse_past_moment(), and sets it in the selection. Refuses a
 * period that ends before it begins. */
int period_read(Period *period, const char *key, const char *text, cgsched_options *selection,
                Error *error);
/* The same for a time that needs no parsing. */
int period_set(Period *period, const char *key, usec_t time, cgsched_options *selection,
               Error *error);
