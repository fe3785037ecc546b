#include "daemon/query/explain.h"

#include "daemon/core/graph.h"
#include "daemon/core/oversight.h"
#include "daemon/core/recurrence.h"
#include "daemon/core/task.h"
#include "daemon/query/explain-ready.h"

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

/* The last entry on the task's audit trail that has one of two actions; or an empty one. */
static Dict last_entry(const Task *task, const char *action, const char *other, bool by_others) {
    const Dict audit = dict_get_dict(&task->spec->options, "audit");
    Dict last = {0};
    DICT_FOREACH (entry, &audit) {
        const Dict item = dict_entry_dict(&entry);
        const char *done = dict_get_string(&item, "action") ?: "";
        if ((streq(done, action) || streq(done, other)) &&
            !(by_others && dict_get_uint(&item, "uid", 0) == task_batch(task)->owner->uid))
            last = item;
    }
    return last;
}

/* Appends " by root: the message". */
static void explain_author(const Dict *entry, Buffer *out) {
    buffer_printf(out, " by %s", dict_get_string(entry, "user") ?: "an administrator");
    if (dict_get_string(entry, "message"))
        buffer_printf(out, ": %s", dict_get_string(entry, "message"));
}

static void explain_preemption(TaskId cause, Buffer *out) {
    if (cause > 0)
        buffer_printf(out, "pre-empted for task %" PRIu64, cause);
    else
        buffer_puts(out, "pre-empted for a booking");
}

static void explain_pause(const Task *task, const char *what, Buffer *out) {
    const Dict entry = last_entry(task, "pause", "requeue", true);
    buffer_puts(out, what);
    if (spec_is_locked(task->spec, "hold"))
        explain_author(&entry, out);
    else
        buffer_puts(out, " until it is resumed");
}

static void explain_cancel(const Task *task, Buffer *out) {
    const Dict entry = last_entry(task, "cancel", "retry", false);
    buffer_puts(out, "cancelled");
    if (task->cause == 0 && streq_or_null(dict_get_string(&entry, "action"), "cancel"))
        explain_author(&entry, out);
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
    else if (outcome->reason == REASON_PREEMPTED)
        explain_preemption(task->cause, out);
    else
        buffer_printf(out, "exited with code %d", outcome->exit_code);
    if (outcome->reason != REASON_TIMEOUT && dict_get_bool(task_detail(task), "warned"))
        buffer_puts(out, ", after the warning of its time limit");
}

static void explain_yielding(const Core *core, const Attempt *attempt, Buffer *out) {
    buffer_puts(out, "being ");
    explain_preemption(attempt->victim_of, out);
    if (attempt->stop == STOP_NONE)
        buffer_printf(out, "; it was warned, and has %s left",
                      format_duration(saturating_sub(attempt->yield_at, core->now.monotonic)).text);
}

static void explain_attempt(const Core *core, const Attempt *attempt, Buffer *out) {
    if (attempt->stuck)
        buffer_puts(out, "it does not die: a process is probably stuck in the kernel");
    else if (attempt->stop == STOP_SOFT)
        buffer_puts(out, "asked to stop, and running out");
    else if (attempt->stop_reason == REASON_TIMEOUT)
        buffer_puts(out, "being stopped at its time limit");
    else if (attempt->stop != STOP_NONE && attempt->stop_reason != REASON_PREEMPTED)
        buffer_puts(out, attempt->requeue ? "being stopped, to run again" : "being stopped");
    else if (attempt->has_outgrown)
        buffer_printf(out,
                      "being requeued, as it needs more than its %s of memory and none is free",
                      format_size(attempt->memory).text);
    else if (attempt->yielding != PREEMPT_NEVER)
        explain_yielding(core, attempt, out);
    else if (attempt->suspended && !attempt->task->held) {
        explain_preemption(attempt->victim_of, out);
        buffer_puts(out, ", and frozen until its CPUs are free");
    } else if (attempt->paused)
        explain_pause(attempt->task, "frozen", out);
    else if (!attempt->running && core->obstacle)
        buffer_puts(out, core->obstacle);
    else if (!attempt->running)
        buffer_puts(out, attempt->prefetched ? "next in line" : "starting");
    else if (attempt->n_waits > 0)
        buffer_puts(out, "waiting for other tasks, with its CPUs given back");
}

static void explain_prerequisites(const Core *core, const Task *task, Buffer *out) {
    _cleanup_ids_ Ids all = {0}, open = {0}, roots = {0};
    graph_prerequisites(task, 1U << EDGE_AFTER_TREE, &roots);
    bool conditions_hold = task_batch(task)->prospect.verdict == VERDICT_MET;
    graph_prerequisites(task, EDGES_ALL & ~((unsigned)conditions_hold << EDGE_WHEN), &all);
    if (ids_count(&all) > PREREQUISITES_LOOKED_AT)
        ids_add_all(&open, &all);
    else {
        TASK_FOREACH (prerequisite, core, &all)
            if (!task_has_ended(prerequisite))
                ids_add(&open, task_id(prerequisite));
        TASK_FOREACH (root, core, &roots)
            if (root->subtree_told == DEPENDENCY_PENDING)
                ids_add(&open, task_id(root));
    }
    ids_normalize(&open);
    buffer_puts(out, ids_count(&open) == 1 ? "waits for task " : "waits for tasks ");
    ids_format(&open, RANGES_SHOWN, out);
    if (roots.n > 0)
        buffer_puts(out, ids_count(&open) == 1 ? ", and all that it submits"
                                               : ", and all that they submit");
}

static void explain_recurrence(const Core *core, const Task *task, Buffer *out) {
    buffer_printf(out, "runs every %s; ", format_duration(task->spec->every).text);
    if (list_is_linked(&task->link))
        buffer_printf(
            out, "next in %s",
            format_duration(saturating_sub(task->spec->not_before, core->now.realtime)).text);
    else if (subtree_is_open(task) && recurrence_last_run(task) > 0)
        buffer_printf(out, "its last run, task %" PRIu64 ", is under way",
                      recurrence_last_run(task));
    else if (subtree_is_open(task))
        buffer_puts(out, "an earlier run is under way");
    else
        explain_prerequisites(core, task, out);
}

static void explain_waiting(const Core *core, const Task *task, Buffer *out) {
    const Batch *batch = task_batch(task);
    usec_t begin = MAX(task->spec->begin, batch->prospect.not_before);
    bool backs_off = task->extra && task->extra->retry_at > 0;
    if (backs_off && dict_has(task_detail(task), "message"))
        buffer_puts(out, dict_get_string(task_detail(task), "message"));
    else if (backs_off)
        buffer_printf(
            out, "attempt %" PRIu32 " failed; the next starts in %s", task->n_attempts,
            format_duration(saturating_sub(task->extra->retry_at, core->now.monotonic)).text);
    else if (task->dormant && task->spec->in_pool)
        buffer_puts(out, "a worker pool: it starts workers as calls come");
    else if (batch->recurs)
        explain_recurrence(core, task, out);
    else if (task->dormant)
        buffer_puts(out, "starts when there are calls for it");
    else if (begin > core->now.realtime)
        buffer_printf(out, "begins in %s", format_duration(begin - core->now.realtime).text);
    else if (batch->foreground && !batch->attached)
        buffer_puts(out, "waits for its client to come back");
    else
        explain_prerequisites(core, task, out);
}

void core_explain(const Core *core, const Task *task, Buffer *out) {
    if (task_has_ended(task))
        explain_end(core, task, out);
    else if (task->attempt)
        explain_attempt(core, task->attempt, out);
    else if (task->state == STATE_PAUSED)
        explain_pause(task, "held", out);
    else if (task->state == STATE_WAITING)
        explain_waiting(core, task, out);
    else
        explain_ready(core, task, out);
}

/* The message of a call or a worker can quote the worker's error, or its stray output. */
void core_explain_to(const Core *core, const Task *task, const Caller *reader, Buffer *out) {
    bool backs_off = task->state == STATE_WAITING && task->extra && task->extra->retry_at > 0;
    Reason reason = task->outcome.reason;
    bool may_quote = task->spec->actor && dict_has(task_detail(task), "message") &&
                     (backs_off || (task->state == STATE_FAILED &&
                                    (reason == REASON_EXIT || reason == REASON_LOST)));
    if (may_quote && !batch_is_open_to(task_batch(task), reader))
        buffer_puts(out, "it failed; only its owner can see the error");
    else
        core_explain(core, task, out);
}
