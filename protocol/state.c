#include "protocol/state.h"

const char *const state_names[STATE_COUNT + 1] = {
    [STATE_WAITING] = "waiting", [STATE_READY] = "ready",           [STATE_RUNNING] = "running",
    [STATE_PAUSED] = "paused",   [STATE_CANCELLING] = "cancelling", [STATE_DONE] = "done",
    [STATE_FAILED] = "failed",   [STATE_CANCELLED] = "cancelled",
};

const char *const reason_names[REASON_COUNT + 1] = {
    [REASON_NONE] = "none",
    [REASON_EXIT] = "exit",
    [REASON_SIGNAL] = "signal",
    [REASON_TIMEOUT] = "timeout",
    [REASON_OOM] = "oom",
    [REASON_START] = "start",
    [REASON_DEPENDENCY] = "dependency",
    [REASON_LOST] = "lost",
    [REASON_CANCEL] = "cancel",
    [REASON_HALT] = "halt",
    [REASON_SKIPPED] = "skipped",
    [REASON_QUOTA] = "quota",
    [REASON_PREEMPTED] = "preempted",
    [REASON_OUTPUT] = "output",
};

const State states_by_interest[STATE_COUNT] = {STATE_RUNNING,   STATE_CANCELLING, STATE_READY,
                                               STATE_WAITING,   STATE_PAUSED,     STATE_FAILED,
                                               STATE_CANCELLED, STATE_DONE};
