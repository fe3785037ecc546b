#include "daemon/query/explain.h"

#include "daemon/core/graph.h"
#include "daemon/core/task.h"
#include "daemon/sched/runqueue.h"

#define RANGES_SHOWN 4
/* A table explains many tasks, and each may have a million prerequisites. */
#define PREREQUISITES_LOOKED_AT 2000

static void explain_cause(const Core *core, const Task *task, Buffer *out) {
    const Task *cause = core_find(core, task->cause);
    DependencyStatus status = cause ? cause->told : task->cause_status;
    const char *fate = "did not succeed"; /* it has been reset since */
    if (status == DEPENDENCY_FAILED)
        fate = "failed";
    else if (status == DEPENDENCY_CANCELLED || status == DEPENDENCY_LEAVING)
        fate = "was cancelled";
    buffer_printf(out, "it depends on task %" PRIu64 ", which %s", task->cause, fate);
}

static void explain_cancel(const Task *task, Buffer *out) {
    buffer_puts(out, "cancelled");
    if (task->cause > 0 && task->cause == task_batch(task)->parent)
        buffer_printf(out, " with its parent, task %" PRIu64, task->cause);
    else if (task->cause > 0)
        buffer_printf(out, " because task %" PRIu64 " failed", task->cause);
}

static void explain_signal(int signal, Buffer *out) {
    const char *name = sigabbrev_np(signal);
    buffer_printf(out, "killed by signal %d", signal);
    if (name)
        buffer_printf(out, " (SIG%s)", name);
}

static void explain_end(const Core *core, const Task *task, Buffer *out) {
    static const char *const plain[REASON_COUNT] = {
        [REASON_OOM] = "killed for want of memory",
        [REASON_QUOTA] = "its owner's disk quota was used up",
        [REASON_START] = "it could not be started",
        [REASON_LOST] = "its exit status could not be learnt",
        [REASON_HALT] = "cancelled when the scheduler was halted",
        [REASON_SKIPPED] = "skipped: there was no failure to handle",
    };
    const Outcome *outcome = &task->outcome;
    const char *message = dict_get_string(task_detail(task), "message");

    if (message || plain[outcome->reason])
        buffer_puts(out, message ? message : plain[outcome->reason]);
    else if (outcome->reason == REASON_SIGNAL)
        explain_signal(outcome->signal, out);
    else if (outcome->reason == REASON_TIMEOUT)
        buffer_printf(out, "it passed its time limit of %s",
                      format_duration(task->spec->need.time_limit).text);
    else if (outcome->reason == REASON_DEPENDENCY)
        explain_cause(core, task, out);
    else if (outcome->reason == REASON_CANCEL)
        explain_cancel(task, out);
    else
        buffer_printf(out, "exited with code %d", outcome->exit_code);
}

static void explain_attempt(const Core *core, const Attempt *attempt, Buffer *out) {
    if (attempt->stuck)
        buffer_puts(out, "it does not die: a process is probably stuck in the kernel");
    else if (attempt->stop == STOP_SOFT)
        buffer_puts(out, "asked to stop, and running out");
    else if (attempt->stop_reason == REASON_TIMEOUT)
        buffer_puts(out, "being stopped at its time limit");
    else if (attempt->stop != STOP_NONE)
        buffer_puts(out, attempt->requeue ? "being stopped, to run again" : "being stopped");
    else if (attempt->paused)
        buffer_puts(out, "frozen until it is resumed");
    else if (!attempt->running && core->obstacle)
        buffer_puts(out, core->obstacle);
    else if (!attempt->running)
        buffer_puts(out, attempt->prefetched ? "next in line" : "starting");
    else if (attempt->n_waits > 0)
        buffer_puts(out, "waiting for other tasks, with its CPUs given back");
}

static void explain_prerequisites(const Core *core, const Task *task, Buffer *out) {
    _cleanup_ids_ Ids all = {0}, open = {0};
    graph_prerequisites(task, EDGES_ALL, &all);
    if (ids_count(&all) > PREREQUISITES_LOOKED_AT)
        ids_add_all(&open, &all);
    else {
        TASK_FOREACH (prerequisite, core, &all)
            if (!task_has_ended(prerequisite))
                ids_add(&open, task_id(prerequisite));
    }
    ids_normalize(&open);
    buffer_puts(out, ids_count(&open) == 1 ? "waits for task " : "waits for tasks ");
    ids_format(&open, RANGES_SHOWN, out);
}

static void explain_waiting(const Core *core, const Task *task, Buffer *out) {
    const Batch *batch = task_batch(task);
    if (task->extra && task->extra->retry_at > 0)
        buffer_printf(
            out, "attempt %" PRIu32 " failed; the next starts in %s", task->n_attempts,
            format_duration(saturating_sub(task->extra->retry_at, core->now.monotonic)).text);
    else if (task->dormant)
        buffer_puts(out, "starts when there are calls for it");
    else if (task->spec->begin > core->now.realtime)
        buffer_printf(out, "begins in %s",
                      format_duration(task->spec->begin - core->now.realtime).text);
    else if (batch->foreground && !batch->attached)
        buffer_puts(out, "waits for its client to come back");
    else
        explain_prerequisites(core, task, out);
}

static uint64_t free_gpus(const Core *core) {
    uint64_t n_whole = 0, largest_share = 0;
    for (size_t i = 0; i < core->machine.n_gpus; i++) {
        if (core->machine.gpus[i].foreign)
            continue;
        n_whole += core->load.gpus[i] == 0;
        largest_share = MAX(largest_share, saturating_sub(MILLI, core->load.gpus[i]));
    }
    return MAX(n_whole * MILLI, largest_share);
}

static void explain_shortage(const Core *core, const Need *need, Resource resource, Buffer *out) {
    const Machine *machine = &core->machine;
    uint64_t left = resource == RESOURCE_GPUS ? free_gpus(core)
                                              : saturating_sub(machine->total.of[resource],
                                                               core->load.amounts.of[resource]);
    buffer_puts(out, "needs ");
    pool_describe_need(machine, need, resource, out);
    if (resource >= RESOURCE_COUNTED)
        buffer_printf(out, ", %" PRIu64 " free", left);
    else
        buffer_printf(out, ", %s free",
                      (resource == RESOURCE_MEMORY ? format_size(left) : format_milli(left)).text);

    if (pool_shortage(machine, &(Load){0}, need, false) != RESOURCE_COUNT)
        buffer_puts(out, "; that is more than the pool now has");
    else if (pool_shortage(machine, &core->load, need, false) != resource)
        buffer_puts(out, "; a process outside cgsched uses a GPU");
}

static void explain_ready(const Core *core, const Task *task, Buffer *out) {
    const Batch *batch = task_batch(task);
    const Need *need = &task->spec->need;
    const Spec *reserved = core->reservation.spec;
    Resource lacking = pool_shortage(&core->machine, &core->load, need, true);
    Resource capped = cap_shortage(&batch->owner->cap, &batch->owner->used, need);

    if (batch->owner->suspension)
        buffer_append(out, batch->owner->suspension, strcspn(batch->owner->suspension, "\n"));
    else if (core->drained)
        buffer_puts(out, "the scheduler is drained");
    else if (core->obstacle && executor_traits[need->executor_kind].runs_command)
        buffer_puts(out, core->obstacle);
    else if (owner_waits_for_disk(batch->owner, need))
        buffer_printf(out,
                      "its owner's disk quota of %s is used up; make room with 'cgsched clean'",
                      format_size(batch->owner->ledger.limit[QUOTA_DISK]).text);
    else if (batch->max_running > 0 && batch->n_attempts >= batch->max_running)
        buffer_printf(out, "its submit may run only %" PRIu32 " at once", batch->max_running);
    else if (need->missing)
        buffer_puts(out, "needs a counted resource that the settings no longer have");
    else if (lacking != RESOURCE_COUNT)
        explain_shortage(core, need, lacking, out);
    else if (capped != RESOURCE_COUNT) {
        buffer_puts(out, "its owner is at their cap of ");
        pool_describe(&core->machine, capped, batch->owner->cap.of[capped], out);
    } else if (need->executor_kind == EXECUTOR_ACTOR)
        buffer_printf(out, "waits for a worker of '%s'", task->spec->actor);
    else if (executor_traits[need->executor_kind].is_remote)
        buffer_printf(out, "%" PRIu64 " tasks are on the cluster already", core->n_remote);
    else if (reserved && reserved != task->spec)
        buffer_printf(out, "what is free is held for task %" PRIu64,
                      task_id(spec_first_ready(reserved)));
    else
        buffer_puts(out, "next in line");
}

void core_explain(const Core *core, const Task *task, Buffer *out) {
    if (task_has_ended(task))
        explain_end(core, task, out);
    else if (task->attempt)
        explain_attempt(core, task->attempt, out);
    else if (task->state == STATE_PAUSED)
        buffer_puts(out, "held until it is resumed");
    else if (task->state == STATE_WAITING)
        explain_waiting(core, task, out);
    else
        explain_ready(core, task, out);
}
