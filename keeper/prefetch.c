#include "keeper/prefetch.h"

void prefetch_init(Prefetch *prefetch, Link *due, Events *events) {
    *prefetch = (Prefetch){.due = due, .events = events};
    list_init(&prefetch->waiting);
}

/* On the wire, "line" is the prefetch group. "standby" marks a prefetched start, and its value is
 * the timeout. */
bool prefetch_take(Prefetch *prefetch, Child *child, const Dict *start) {
    child->prefetch_group = dict_get_uint(start, "line", 0);
    if (!child->spawn || !dict_has(start, "standby"))
        return false;

    prefetch->timeout = dict_get_uint(start, "standby", 0);
    if (prefetch->n_waiting == 0)
        prefetch->moved_at = clock_now(CLOCK_MONOTONIC);
    child->prefetched = true;
    child_move(child, &prefetch->waiting);
    prefetch->most_waiting = ++prefetch->n_waiting;
    if (child->prefetch_group <= prefetch->recalled_group)
        prefetch_recall(prefetch);
    return true;
}

void prefetch_remove(Prefetch *prefetch, Child *child) {
    prefetch->n_waiting -= TAKE(child->prefetched, false);
}

static void make_due(Prefetch *prefetch, Child *child) {
    prefetch_remove(prefetch, child);
    child_move(child, prefetch->due);
    prefetch->moved_at = clock_now(CLOCK_MONOTONIC);
}

void prefetch_proceed(Prefetch *prefetch, Child *child, const Dict *message) {
    if (!child || !child->prefetched)
        return;
    spawn_read_cores(child->spawn, message);
    make_due(prefetch, child);
}

static void pass_slot(Prefetch *prefetch, Child *ended, Child *next) {
    next->spawn->setup.cores = ended->cores;
    if (CPU_COUNT(&ended->cores) > 0)
        memcpy(ended->successor, next->name, sizeof(next->name));
    make_due(prefetch, next);
}

bool prefetch_on_end(Prefetch *prefetch, Child *child) {
    Child *next = LIST_FIRST(&prefetch->waiting, Child, stage);
    bool failed = child->status != 0 || child->failed_step != STEP_NONE;
    if (failed)
        prefetch->recalled_group = MAX(prefetch->recalled_group, child->prefetch_group);
    if (!next || next->prefetch_group != child->prefetch_group)
        return false;
    if (failed)
        prefetch_recall(prefetch);
    else if (child->empty)
        pass_slot(prefetch, child, next);
    return child->empty && prefetch->n_waiting > prefetch->most_waiting / 2;
}

void prefetch_recall(Prefetch *prefetch) {
    LIST_DRAIN (child, &prefetch->waiting, Child, stage) {
        prefetch_remove(prefetch, child);
        spawn_free(TAKE_PTR(child->spawn));
        child->recalled = true;
        prefetch->recalled_group = MAX(prefetch->recalled_group, child->prefetch_group);
        events_add(prefetch->events, child);
    }
}

usec_t prefetch_deadline(const Prefetch *prefetch) {
    return prefetch->n_waiting > 0 ? saturating_add(prefetch->moved_at, prefetch->timeout)
                                   : USEC_INFINITY;
}

void prefetch_expire(Prefetch *prefetch) {
    if (prefetch_deadline(prefetch) <= clock_now(CLOCK_MONOTONIC))
        prefetch_recall(prefetch);
}

void prefetch_reset(Prefetch *prefetch) {
    prefetch->recalled_group = 0;
}

bool prefetch_leave_group(Child *child) {
    child->prefetch_group = 0;
    return child->prefetched || child->recalled;
}
