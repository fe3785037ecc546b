/* The states of a task and the reasons for which it ends. The numbers are stored: only append. */
#pragma once

#include "base/macro.h"

typedef enum State {
    STATE_WAITING,
    STATE_READY,
    STATE_RUNNING,
    STATE_PAUSED,
    STATE_CANCELLING,
    STATE_DONE,
    STATE_FAILED,
    STATE_CANCELLED,
    STATE_COUNT,
} State;

typedef enum Reason {
    REASON_NONE,
    REASON_EXIT,
    REASON_SIGNAL,
    REASON_TIMEOUT,
    REASON_OOM,
    REASON_START,
    REASON_DEPENDENCY,
    REASON_LOST,
    REASON_CANCEL,
    REASON_HALT,
    REASON_SKIPPED,
    REASON_QUOTA,
    REASON_PREEMPTED,
    REASON_OUTPUT,
    REASON_COUNT,
} Reason;

/* Both end in NULL. REASON_NONE is "none". */
extern const char *const state_names[STATE_COUNT + 1];
extern const char *const reason_names[REASON_COUNT + 1];

/* A sweep is shown with the first of these states that any of its tasks is in. */
extern const State states_by_interest[STATE_COUNT];

static inline bool state_has_ended(State state) {
    return state >= STATE_DONE;
}
