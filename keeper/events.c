#include "keeper/events.h"

#include <sys/syscall.h>

static void describe_end(const Child *child, Dict *state) {
    dict_add_int(state, "status", child->status);
    dict_add_uint(state, "ended_at", child->ended_at);
    dict_add_uint(state, "peak_memory", child->peak_memory);
    dict_add_bool(state, "empty", child->empty);
    if (child->failed_step == STEP_NONE)
        return;
    dict_add_int(state, "step", child->failed_step);
    dict_add_int(state, "errno", child->cause);
    dict_add_string(state, "subject", child->subject);
}

bool events_next(Children *children, Dict *state, Descriptors *descriptors) {
    children->events_are_urgent &= !list_is_empty(&children->events);
    if (!children->events_are_urgent)
        return false;
    Child *child = LIST_POP(&children->events, Child, stage);
    dict_add_text(state, "op", child->recalled ? KEEPER_RECALLED : KEEPER_STATE);
    dict_add_text(state, "name", child->name);
    if (child->recalled)
        return true;

    dict_add_int(state, "pid", child->pid);
    dict_add_uint(state, "started_monotonic", child->started_monotonic);
    dict_add_uint(state, "started_at", child->started_at);
    if (child->ended)
        describe_end(child, state);

    /* Its pid cannot have been reused, as it has not been reaped. */
    if (!child->ended && !child->inherited)
        descriptors_add(descriptors, state, "pidfd", (int)syscall(SYS_pidfd_open, child->pid, 0));
    for (int i = 0; i < KEEPER_HELD && child->inherited; i++)
        (void)descriptors_add_copy(descriptors, state, KEEPER_HELD_KEY(i), child->held[i]);
    child->inherited = false;
    return true;
}
