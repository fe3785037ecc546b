#include "daemon/exec/runner.h"

#include "base/crash.h"
#include "daemon/core/attempt.h"
#include "daemon/exec/calls.h"
#include "daemon/exec/execution-start.h"
#include "daemon/exec/put.h"
#include "daemon/exec/runner-seen.h"

#define EFFECTS_CONTROL (EFFECTS_URGENT | EFFECT_LIMIT | EFFECT_PROCEED)

int runner_new(const RunnerConfig *config, Runner **ret, _unused_ Error *error) {
    Runner *runner = xnew(Runner);
    runner->config = *config;
    list_init(&runner->executions);
    list_init(&runner->unstarted);
    list_init(&runner->restarting);
    list_init(&runner->to_release);
    runner->executors[EXECUTOR_ACTOR] = calls_executor_new(runner);
    runner->executors[EXECUTOR_WARM] = calls_executor_new(runner);
    runner->executors[EXECUTOR_STORED] = put_executor_new(runner);
    *ret = runner;
    return 0;
}

void runner_set_core(Runner *runner, Core *core) {
    runner->core = core;
    data_set_core(runner->config.data, core);
}

void runner_set_executor(Runner *runner, ExecutorKind kind, Executor *executor) {
    assert(!runner->executors[kind]);
    runner->executors[kind] = executor;
}

Executor *runner_executor(const Runner *runner, ExecutorKind kind) {
    return runner->executors[kind];
}

void runner_free(Runner *runner) {
    if (!runner)
        return;
    LIST_FOREACH (execution, &runner->executions, Execution, link) {
        freshness_free(TAKE_PTR(execution->freshness));
        child_abandon(TAKE_PTR(execution->note_writer));
    }
    static_assert(EXECUTOR_LOCAL == 0, "it goes last, as others have helper cgroups from it");
    for (int kind = EXECUTOR_KIND_COUNT; kind-- > 0;)
        if (runner->executors[kind])
            runner->executors[kind]->ops->free(runner->executors[kind]);
    LIST_DRAIN (execution, &runner->executions, Execution, link)
        execution_free(execution);
    timer_stop(&runner->wake);
    free(runner->due.items);
    free(runner);
}

int runner_check(Runner *runner, const Spec *spec, Error *error) {
    Executor *executor = runner->executors[spec->need.executor_kind];
    if (!executor)
        return error_set(error, ERROR_NOT_SUPPORTED, "this scheduler cannot run tasks there");
    return executor->ops->check ? executor->ops->check(executor, spec, error) : 0;
}

bool runner_is_staging(const Runner *runner, const Spec *spec) {
    LIST_FOREACH (execution, &runner->executions, Execution, link)
        if (execution->stage == STAGE_STAGING && execution->attempt->task &&
            execution->attempt->task->spec == spec)
            return true;
    return false;
}

static void flush(Runner *runner) {
    for (ExecutorKind kind = 0; kind < EXECUTOR_KIND_COUNT; kind++) {
        Executor *executor = runner->executors[kind];
        if (executor && executor->ops->flush)
            executor->ops->flush(executor);
    }
}

/* All effects are taken before any is carried out. Carrying one out can cause new ones, and
 * those must wait until the next write. */
static void take_effects(Runner *runner, unsigned mask) {
    runner->due.n = 0;
    for (Due due; (due.attempt = core_next_effect(runner->core, mask, &due.effects));)
        VECTOR_PUSH(&runner->due, due);
}

#define DUE_FOREACH(item, runner)                                                                  \
    for (Due *item = (runner)->due.items; item && item < (runner)->due.items + (runner)->due.n;    \
         item++)

static void adopt(Execution *execution) {
    Executor *executor = execution_executor(execution);
    if (executor)
        executor->ops->adopt(executor, execution->attempt);
    else
        execution_fail(execution, REASON_LOST,
                       "the scheduler can no longer reach the place where it ran");
}

void runner_adopt(Runner *runner, const Dict *last_seen) {
    data_sweep(runner->config.data);
    take_effects(runner, EFFECT_ADOPT);
    DUE_FOREACH (due, runner) {
        Execution *execution = execution_new(runner, due->attempt);
        execution->stage = STAGE_HANDED;
        execution->adopted = true;
        (void)execution_hold_outputs(execution);
        if (spec_has_files(due->attempt->task->spec))
            execution->leftovers = LEFT_LOGS | LEFT_DRAFT | LEFT_INPUTS |
                                   (due->attempt->task->spec->tmp ? LEFT_TMP : 0) |
                                   (due->attempt->task->spec->script.data ? LEFT_SCRIPT : 0);
    }
    runner_restore_seen(runner, last_seen);
    DUE_FOREACH (due, runner)
        if (due->attempt->task)
            adopt(due->attempt->run);

    for (ExecutorKind kind = 0; kind < EXECUTOR_KIND_COUNT; kind++) {
        Executor *executor = runner->executors[kind];
        if (executor && executor->ops->adopted_all)
            executor->ops->adopted_all(executor);
    }
    flush(runner);
    runner_wake(runner);
}

static void prepare(Execution *execution) {
    Executor *executor = execution_executor(execution);
    if (!executor || !executor->ops->prepare || !execution->attempt->task)
        return;
    executor->ops->prepare(executor, execution->attempt);
    core_attempt_touch(execution->runner->core, execution->attempt);
}

void runner_prepare(Runner *runner) {
    LIST_FOREACH (attempt, &runner->core->effects, Attempt, effect_link)
        if ((attempt->effects & EFFECT_START) && !attempt->run)
            prepare(execution_new(runner, attempt));
    LIST_DRAIN (execution, &runner->unstarted, Execution, again) {
        prepare(execution);
        list_append(&runner->restarting, &execution->again);
    }
}

static bool has_run(const Attempt *attempt) {
    const Execution *execution = attempt->run;
    return execution && execution->stage == STAGE_ENDED;
}

static void release(Runner *runner, Attempt *attempt) {
    Executor *executor = runner->executors[attempt->executor_kind];
    Execution *execution = attempt->run;
    crash_point("runner-before-release");
    if (executor && executor->ops->release)
        executor->ops->release(executor, attempt);
    if (has_run(attempt))
        data_tidy(runner->config.data, attempt->uid, (FileKey){attempt->id, attempt->number},
                  execution->leftovers);
    else if (execution && (execution->leftovers & LEFT_TMP))
        data_remove_unused_tmp(runner->config.data, attempt->uid,
                               (FileKey){attempt->id, attempt->number});
    if (execution && execution->spare.id > 0)
        data_tidy(runner->config.data, attempt->uid, execution->spare, LEFT_LOGS);
    if (execution) {
        file_job_forget(TAKE_PTR(execution->file_job), true);
        execution_free(execution);
    }
    attempt_free(attempt);
}

static void carry_out(const Due *due) {
    Attempt *attempt = due->attempt;
    if (attempt && attempt->task && (due->effects & EFFECT_START))
        execution_start(attempt->run);
    else if (attempt && attempt->task && (due->effects & EFFECTS_CONTROL))
        execution_control(attempt->run, due->effects & EFFECTS_CONTROL);
}

void runner_apply(Runner *runner, bool stored) {
    take_effects(runner, stored ? ~(unsigned)EFFECT_ADOPT : EFFECTS_URGENT);

    /* An attempt that never ran is released first, as its number is used again, perhaps by a
     * start in this very turn. */
    DUE_FOREACH (due, runner)
        if ((due->effects & EFFECT_RELEASE) && !has_run(due->attempt))
            release(runner, TAKE_PTR(due->attempt));
    DUE_FOREACH (due, runner)
        carry_out(due);
    if (stored)
        LIST_DRAIN (execution, &runner->restarting, Execution, again)
            if (execution->attempt->task)
                execution_start(execution);
    flush(runner);

    DUE_FOREACH (due, runner)
        if (due->attempt && (due->effects & EFFECT_RELEASE)) {
            Execution *execution = due->attempt->run;
            list_remove(&execution->again);
            list_append(&runner->to_release, &execution->again);
        }
    if (!stored)
        return;
    data_collect(runner->config.data);
    if (core_is_dirty(runner->core) || !list_is_empty(&runner->core->effects))
        runner_wake(runner);
}

void runner_release(Runner *runner) {
    LIST_DRAIN (execution, &runner->to_release, Execution, again)
        release(runner, execution->attempt);
    flush(runner);
}

void runner_inspect(_unused_ Runner *runner, const Attempt *attempt, bool measure,
                    Inspection *ret) {
    if (attempt->run)
        execution_inspect(attempt->run, measure, ret);
}
