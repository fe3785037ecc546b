#include "keeper/prefetch.h"

void prefetch_join(Children *children, Child *child, usec_t patience) {
    children->prefetch_patience = patience;
    if (children->n_prefetched == 0)
        children->prefetch_moved_at = clock_now(CLOCK_MONOTONIC);
    child->prefetched = true;
    child_move(child, &children->prefetched);
    children->most_prefetched = ++children->n_prefetched;
    if (child->prefetch_group <= children->broken_group)
        prefetch_recall(children);
}

void prefetch_leave(Children *children, Child *child) {
    children->n_prefetched -= TAKE(child->prefetched, false);
}

void prefetch_proceed(Children *children, Child *child) {
    if (!child || !child->prefetched)
        return;
    prefetch_leave(children, child);
    child_move(child, &children->due);
    children->prefetch_moved_at = clock_now(CLOCK_MONOTONIC);
}

bool prefetch_pass_on(Children *children, const Child *child) {
    Child *next = LIST_FIRST(&children->prefetched, Child, stage);
    bool failed = child->status != 0 || child->failed_step != STEP_NONE;
    if (failed)
        children->broken_group = MAX(children->broken_group, child->prefetch_group);
    if (!next || next->prefetch_group != child->prefetch_group)
        return false;
    if (failed)
        prefetch_recall(children);
    else if (child->empty)
        prefetch_proceed(children, next);
    return child->empty && children->n_prefetched > children->most_prefetched / 2;
}

void prefetch_recall(Children *children) {
    LIST_DRAIN (child, &children->prefetched, Child, stage) {
        prefetch_leave(children, child);
        spawn_free(TAKE_PTR(child->spawn));
        child->recalled = true;
        children->broken_group = MAX(children->broken_group, child->prefetch_group);
        child_queue_event(children, child);
    }
}

usec_t prefetch_deadline(const Children *children) {
    return children->n_prefetched > 0
               ? saturating_add(children->prefetch_moved_at, children->prefetch_patience)
               : USEC_INFINITY;
}

void prefetch_expire(Children *children) {
    if (prefetch_deadline(children) <= clock_now(CLOCK_MONOTONIC))
        prefetch_recall(children);
}
