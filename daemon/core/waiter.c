/* A waiter for all of some tasks watches only the first that has not ended, and then moves on.
 * So a task's change costs nothing for the waiters that are watching another. */

#include "daemon/core/waiter.h"

#include "daemon/core/attempt.h"
#include "daemon/core/batch.h"
#include "daemon/core/deadlock.h"
#include "daemon/core/prefetch.h"
#include "daemon/core/task.h"

/* A task gives its CPUs back while it is blocked. Its state and its timer stay as they are. */
static void update_caller(Core *core, Attempt *caller) {
    prefetch_check(core, caller);
    attempt_reallocate(core, caller);
}

static void unblock(Core *core, Waiter *waiter) {
    Attempt *caller = TAKE_PTR(waiter->caller);
    if (!list_is_linked(&waiter->caller_link))
        return;
    list_remove(&waiter->caller_link);
    caller->n_waits--;
    update_caller(core, caller);
}

void waiter_wake(Core *core, Waiter *waiter) {
    waiter->awake = true;
    list_remove(&waiter->link);
    list_append(&core->woken, &waiter->link);
    unblock(core, waiter);
}

static Task *first_open(const Core *core, const Waiter *waiter, TaskId from) {
    const Ids *ids = &waiter->ids;
    for (size_t i = ids_position(ids, from); i < ids->n; i++) {
        IdRange range = {MAX(ids->ranges[i].first, from), ids->ranges[i].last};
        const Ids rest = {.ranges = &range, .n = range.first <= range.last};
        TASK_FOREACH (task, core, &rest)
            if (!waiter_is_done_with(waiter, task))
                return task;
    }
    return NULL;
}

static void advance(Core *core, Waiter *waiter) {
    Task *task = first_open(core, waiter, waiter->cursor);
    if (!task && waiter->cursor > 0) /* one that it passed may have been retried since */
        task = first_open(core, waiter, 0);
    if (!task) {
        waiter_wake(core, waiter);
        return;
    }
    waiter->cursor = task_id(task);
    list_remove(&waiter->link);
    list_append(&task_extra(task)->waiters, &waiter->link);
}

static bool any_is_over(const Core *core, const Waiter *waiter) {
    TASK_FOREACH (task, core, &waiter->ids)
        if (waiter_is_done_with(waiter, task))
            return true;
    return false;
}

static void begin(Core *core, Waiter *waiter) {
    if (waiter->what == WAIT_CPUS)
        list_append(&core->waiting_for_cpus, &waiter->link);
    else if (!waiter->any)
        advance(core, waiter);
    else if (any_is_over(core, waiter))
        waiter_wake(core, waiter);
    else
        list_append(&core->waiting_for_any, &waiter->link);
}

int core_wait(Core *core, Waiter *waiter, Error *error) {
    assert(!waiter->started);
    ids_normalize(&waiter->ids);
    waiter->any &= ids_count(&waiter->ids) > 1;
    waiter->started = true;
    waiter->awake = false;
    waiter->cursor = 0;
    hold_set(core, &waiter->hold, &waiter->ids);

    begin(core, waiter);
    Attempt *caller = waiter->caller;
    if (!caller)
        return 0;

    int r = waiter->what == WAIT_CPUS ? 0 : deadlock_check(core, waiter, error);
    if (r < 0) {
        core_wait_end(core, waiter);
        return r;
    }
    list_append(&caller->waits, &waiter->caller_link);
    caller->n_waits++;
    update_caller(core, caller);
    return 0;
}

void core_wait_end(Core *core, Waiter *waiter) {
    if (!TAKE(waiter->started, false))
        return;
    list_remove(&waiter->link);
    unblock(core, waiter);
    hold_clear(core, &waiter->hold);
}

/* Each search starts afresh, as advancing a waiter changes the list. */
void waiters_review(Core *core, Task *task) {
    for (bool again = task->extra != NULL; again;) {
        again = false;
        LIST_FOREACH (waiter, &task->extra->waiters, Waiter, link)
            if ((again = waiter_is_done_with(waiter, task))) {
                advance(core, waiter);
                break;
            }
    }

    if (!task_has_ended(task))
        return;
    LIST_FOREACH (waiter, &core->waiting_for_any, Waiter, link)
        if (ids_contains(&waiter->ids, task_id(task)))
            waiter_wake(core, waiter);
}

void waiters_abandon(Core *core, Attempt *attempt) {
    LIST_DRAIN (waiter, &attempt->waits, Waiter, caller_link) {
        waiter->caller = NULL;
        if (waiter->what == WAIT_CPUS)
            waiter_wake(core, waiter);
    }
    attempt->n_waits = 0;
}
