#include "daemon/query/expected-start.h"

#include "daemon/core/graph.h"
#include "daemon/sched/forecast.h"

/* They keep the answer to a few milliseconds. Past them there is no estimate. */
#define STEPS 400000
#define MOST_PREREQUISITES 1000
#define LONGEST_CHAIN 32

/* NOLINTBEGIN(misc-no-recursion): LONGEST_CHAIN bounds the depth */

static Estimate start_of(const Core *core, const Task *task, unsigned depth, uint64_t *steps);

/* The end is given as `start`. */
static Estimate end_of(const Core *core, const Task *task, unsigned depth, uint64_t *steps) {
    usec_t duration = task->spec->need.duration;
    usec_t end = task->attempt ? attempt_expected_realtime(core, task->attempt) : duration;
    if (end == USEC_INFINITY)
        return (Estimate){.unbounded = task_id(task)};
    if (task->attempt)
        return (Estimate){.start = end};
    Estimate estimate = start_of(core, task, depth, steps);
    estimate.start += estimate.start > 0 ? duration : 0;
    return estimate;
}

static Estimate start_of(const Core *core, const Task *task, unsigned depth, uint64_t *steps) {
    _cleanup_ids_ Ids prerequisites = {0};
    if (task->state == STATE_WAITING)
        graph_prerequisites(task, EDGES_ALL, &prerequisites);
    *steps = saturating_sub(*steps, ids_count(&prerequisites) + core->all_owners.n);
    bool is_open_ended =
        task_batch(task)->recurs ||
        (task->state == STATE_WAITING &&
         (dict_has(&task_batch(task)->record, "after-tree") || task_batch(task)->conditions.n > 0));
    if (!executor_traits[task->spec->need.executor_kind].holds_resources || task->held ||
        task->dormant || is_open_ended || depth == LONGEST_CHAIN ||
        ids_count(&prerequisites) > MOST_PREREQUISITES || *steps == 0)
        return (Estimate){0};

    usec_t back_off = saturating_sub(task->extra ? task->extra->retry_at : 0, core->now.monotonic);
    usec_t ready_at = MAX(task->spec->begin, core->now.realtime + back_off);
    TASK_FOREACH (prerequisite, core, &prerequisites) {
        if (task_has_ended(prerequisite))
            continue;
        Estimate end = end_of(core, prerequisite, depth + 1, steps);
        if (end.start == 0)
            return end;
        ready_at = MAX(ready_at, end.start);
    }
    return estimate_start(core, task, ready_at, steps);
}

/* NOLINTEND(misc-no-recursion) */

Estimate expected_start(const Core *core, const Task *task) {
    if (task->attempt || task_has_ended(task))
        return (Estimate){0};
    return start_of(core, task, 0, &(uint64_t){STEPS});
}
