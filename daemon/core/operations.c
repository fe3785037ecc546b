/* Operations that the rest of the daemon calls: each makes one change and then settles it. They are
 * declared with their subjects, in submit.h, cancel.h and so on, and defined here because
 * core_settle() calls the files of those subjects in turn. */

#include "daemon/core/actor.h"
#include "daemon/core/attempt.h"
#include "daemon/core/call-prefetch.h"
#include "daemon/core/cancel.h"
#include "daemon/core/graph.h"
#include "daemon/core/pool-workers.h"
#include "daemon/core/refresh.h"
#include "daemon/core/result.h"
#include "daemon/core/submit.h"

int core_submit(Core *core, const Caller *caller, const Dict *request, Ids *ids, Error *error) {
    int r = core_stage(core, caller, request, ids, error);
    if (r < 0)
        return r;
    core_commit_staged(core, caller, ids);
    core_settle(core);
    return 0;
}

void core_attach(Core *core, Batch *batch, const int stdio[3], const Dict *extra_fds) {
    assert(batch->foreground && !batch->attached);
    memcpy(batch->stdio, stdio, sizeof(batch->stdio));
    batch->extra_fds = extra_fds;
    batch->attached = true;
    task_unsettle(core, batch->tasks);
    core_settle(core);
}

void core_detach(Core *core, Batch *batch) {
    memset(batch->stdio, -1, sizeof(batch->stdio));
    batch->extra_fds = NULL;
    batch->attached = false;
    task_unsettle(core, batch->tasks);
    core_settle(core);
}

void core_cancel(Core *core, const Ids *ids, const Cancel *cancel, CancelTable *table) {
    cancel_tasks(core, ids, cancel, table);
    core_settle(core);
}

void core_halt(Core *core, const Cancel *cancel, CancelTable *table) {
    _cleanup_ids_ Ids ids = {0};
    LIST_FOREACH (batch, &core->unfinished, Batch, link)
        ids_add_range(&ids, batch->first, batch_last(batch));
    ids_normalize(&ids);

    core->halting = core->dirty.settings = true;
    Cancel halt = *cancel;
    halt.reason = REASON_HALT;
    core_cancel(core, &ids, &halt, table);
}

void core_retry(Core *core, const Ids *ids, bool hold, Ids *revived) {
    _cleanup_vector_ Tasks tasks = {0};
    retry_tasks(core, ids, hold, &tasks);
    core_settle(core);

    for (size_t i = 0; i < tasks.n; i++)
        if (!task_has_ended(tasks.items[i]))
            ids_add(revived, task_id(tasks.items[i]));
    ids_normalize(revived);
}

void core_result_gone(Core *core, Task *task) {
    const Result *result = task_result(task);
    if (!result || result->gone)
        return;
    const Result gone = {.size = result->size, .checksum = result->checksum, .gone = true};
    result_discard(core, task);
    result_set(core, task, &gone);
    task_touch(core, task);

    DEPENDENT_FOREACH (edge, task) {
        if (edge->kind == EDGE_INPUT)
            batch_unsettle(core, edge->target);
        else if (edge->kind == EDGE_INPUT_EACH && edge_target_of(edge, task))
            task_unsettle(core, edge_target_of(edge, task));
    }
    core_settle(core);
}

int core_result_rebuild(Core *core, Task *task, Error *error) {
    int r = result_rebuild(core, task, error);
    core_settle(core);
    return r;
}

void core_worker_reset(Core *core, Attempt *worker) {
    worker_restart(core, worker, STOP_TERMINATE, NULL);
    core_settle(core);
}

void core_worker_fault(Core *core, Attempt *worker, const char *message) {
    worker_restart(core, worker, STOP_TERMINATE, message);
    core_settle(core);
}

void core_call_promote(Core *core, Attempt *call) {
    Attempt *worker = TAKE_PTR(call->prefetched_to);
    assert(!worker->partner);
    list_remove(&call->worker_link);
    call->partner = worker;
    worker->partner = call;
    task_touch(core, call->task);
    if (call->stop > STOP_SOFT && !call->deferred) /* too late to keep it from running */
        worker_restart(core, worker, call->stop, NULL);
    core_attempt_running(core, call, &core->now);
}

void core_worker_retire(Core *core, Attempt *worker) {
    if (worker->task->spec->is_pool_worker)
        pool_worker_stop(core, worker, "its last call left processes or much memory behind");
    core_settle(core);
}

void core_attempt_running(Core *core, Attempt *attempt, const Instant *started) {
    attempt->running = true;
    attempt->provisional = false;
    if (started)
        attempt->started = *started;
    attempt_update(core, attempt);
    core_settle(core);
}

void core_attempt_proceed(Core *core, Attempt *attempt) {
    if (!attempt->deferred)
        return;
    attempt_proceed(core, attempt);
    core_settle(core);
}
