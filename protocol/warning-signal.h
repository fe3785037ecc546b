/* The value of the option "signal": a signal, and for a task's --signal how long before a time
 * limit or a pre-emption it is sent. Its normal form is one number, so that a bare signal is that
 * signal's own number. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

/* The lowest 8 bits are the signal. The rest is 0 if no time was given, or else 1 more than it. */
#define WARNING_SIGNAL_BITS 8
#define DEFAULT_WARNING_LEAD (60 * USEC_PER_SEC)

static inline int warning_signal(uint64_t warning) {
    return (int)(warning & ((1U << WARNING_SIGNAL_BITS) - 1));
}

static inline usec_t warning_lead(uint64_t warning) {
    uint64_t rest = warning >> WARNING_SIGNAL_BITS;
    return rest == 0 ? DEFAULT_WARNING_LEAD : rest - 1;
}

/* Reads "USR1", "SIGUSR1", "10" or "USR1@60s". As in Slurm, a time without a unit is seconds, and
 * "B:" may come first. */
int parse_warning_signal(const char *text, uint64_t *ret, Error *error);

/* The value of the option "signal-to": which of a task's processes get a signal. */
typedef enum SignalTarget {
    SIGNAL_TO_ALL,
    SIGNAL_TO_MAIN,
    SIGNAL_TO_STEPS, /* the commands that were started with the "step" of Exec */
    SIGNAL_TARGET_COUNT,
} SignalTarget;

/* Ends in NULL. */
extern const char *const signal_target_names[SIGNAL_TARGET_COUNT + 1];

/* `name` is one of those, or NULL for the fallback. */
SignalTarget signal_target_from_name(const char *name, SignalTarget fallback);
