#include "keeper/events.h"

#include <sys/syscall.h>

#define LONGEST_DELAY (10 * USEC_PER_MSEC)

void events_init(Events *events) {
    *events = (Events){0};
    list_init(&events->children);
}

void events_add(Events *events, Child *child) {
    events_add_delayed(events, child);
    events->urgent = true;
}

void events_add_delayed(Events *events, Child *child) {
    if (list_is_empty(&events->children))
        events->since = clock_now(CLOCK_MONOTONIC);
    child_move(child, &events->children);
}

usec_t events_deadline(const Events *events) {
    return list_is_empty(&events->children) || events->urgent ? USEC_INFINITY
                                                              : events->since + LONGEST_DELAY;
}

void events_expire(Events *events, usec_t now) {
    events->urgent |= events->since + LONGEST_DELAY <= now;
}

static void describe_end(const Child *child, Dict *state) {
    dict_add_int(state, "status", child->status);
    dict_add_uint(state, "ended_at", child->ended_at);
    dict_add_uint(state, "peak_memory", child->peak_memory);
    dict_add_uint(state, "read_bytes", child->read_bytes);
    dict_add_uint(state, "written_bytes", child->written_bytes);
    dict_add_bool(state, "empty", child->empty);
    if (*child->successor)
        dict_add_text(state, "successor", child->successor);
    if (child->failed_step == STEP_NONE)
        return;
    dict_add_int(state, "step", child->failed_step);
    dict_add_int(state, "errno", child->cause);
    dict_add_string(state, "subject", child->subject);
}

bool events_next(Events *events, Dict *state, Descriptors *descriptors) {
    events->urgent &= !list_is_empty(&events->children);
    if (!events->urgent)
        return false;
    Child *child = LIST_POP(&events->children, Child, stage);
    dict_add_text(state, "op", child->recalled ? KEEPER_RECALLED : KEEPER_STATE);
    dict_add_text(state, "name", child->name);
    if (child->recalled)
        return true;

    if (!streq(child->path, child->name))
        dict_add_text(state, "cgroup", child->path);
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
