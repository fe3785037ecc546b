#include "daemon/exec/execution-start.h"

#include "base/crash.h"
#include "daemon/core/attempt.h"
#include "daemon/exec/execution-call.h"
#include "daemon/exec/start-request.h"
#include "daemon/exec/timeout-note.h"
#include "protocol/stamp.h"

/* How often a task looks whether another has finished with its outputs. */
#define SHORTEST_POSTPONEMENT (50 * USEC_PER_MSEC)
#define LONGEST_POSTPONEMENT (10 * USEC_PER_SEC)

static void start_worker(Execution *execution, StartRequest *start_request) {
    int r = execution_open_pipes(execution, start_request);
    if (r < 0) {
        Error error;
        (void)error_set_errno(&error, r, "cannot make the worker's pipes");
        execution_fail_start(execution, r, &error);
        return;
    }
    Executor *executor = execution_executor(execution);
    executor->ops->start(executor, execution->attempt, start_request);
    execution_close_worker_fds(start_request);
    /* If its first start had to be repeated, the worker may have a call already. */
    execution_send_call(execution);
}

static const char *scheduler_folder(const RunnerConfig *config) {
    return config->location->kind == LOCATION_FOLDER ? config->location->state : NULL;
}

static void hand_to_executor(Execution *execution) {
    const RunnerConfig *config = &execution->runner->config;
    Attempt *attempt = execution->attempt;
    Executor *executor = execution_executor(execution);
    if (!executor_traits[attempt->executor_kind].runs_command) {
        execution->stage = STAGE_HANDED;
        executor->ops->start(executor, attempt, NULL);
        return;
    }

    const UserFolder user_folder = data_user_folder(config->data, task_batch(attempt->task));
    _cleanup_(start_plan_clear) StartPlan plan;
    start_plan_init(&plan, execution->runner->core, attempt, &user_folder,
                    scheduler_folder(config));
    if (plan.takes_spares &&
        (execution->spare.id > 0 || data_take_spare(config->data, attempt->uid, &execution->spare)))
        start_plan_add_spares(&plan, &user_folder, execution->spare);

    execution->stage = STAGE_HANDED;
    execution->leftovers |=
        LEFT_DRAFT | (plan.has_logs ? LEFT_LOGS : 0) | (plan.has_inputs ? LEFT_INPUTS : 0);
    if (plan.script_path)
        execution->leftovers |= LEFT_SCRIPT;
    if (task_batch(attempt->task)->is_pool)
        start_worker(execution, &plan.start_request);
    else
        executor->ops->start(executor, attempt, &plan.start_request);
    if (attempt->task && (attempt->signals | attempt->main_signals) != 0)
        execution_control(execution, EFFECT_SIGNAL);
}

static void start_unless_up_to_date(Execution *execution);

/* The paths go into the task's record, so that the next daemon locks them too. This happens
 * once, as a path such as /dev/stdout leads somewhere else each time. */
static void relock(Execution *execution, StringList real_writes) {
    _cleanup_dict_ Dict detail = {0};
    dict_add_list(&detail, STAMP_REAL_WRITES, real_writes);
    core_attempt_note(execution->runner->core, execution->attempt, &detail);
    execution->has_relocked = true;
    freshness_free(TAKE_PTR(execution->freshness));
    start_unless_up_to_date(execution);
}

static void on_checked(void *userdata, const FreshnessReply *reply) {
    Execution *execution = userdata;
    if (execution_is_called_off(execution))
        execution_abandon(execution);
    else if (reply->error)
        execution_fail(execution, REASON_START, reply->error);
    else if (reply->relock)
        relock(execution, reply->real_writes);
    else if (reply->up_to_date > 0)
        execution_end_up_to_date(execution, reply->up_to_date);
    else {
        _cleanup_dict_ Dict detail = {0};
        dict_add_list(&detail, "changed", reply->changed);
        core_attempt_note(execution->runner->core, execution->attempt, &detail);
        hand_to_executor(execution);
    }
}

/* It gives its resources back meanwhile, as the rival may be waiting for them. */
static void postpone(Execution *execution, const Attempt *rival) {
    Core *core = execution->runner->core;
    usec_t age = saturating_sub(core->now.monotonic, rival->started.monotonic);
    _cleanup_free_ char *why =
        xasprintf("waits for task %" PRIu64 ", which writes the same output", rival->id);
    execution->stage = STAGE_NEW;
    freshness_free(TAKE_PTR(execution->freshness));
    core_attempt_postponed(core, execution->attempt,
                           MIN(MAX(age / 10, SHORTEST_POSTPONEMENT), LONGEST_POSTPONEMENT), why);
}

static void start_unless_up_to_date(Execution *execution) {
    const Attempt *rival = execution_hold_outputs(execution);
    if (rival)
        postpone(execution, rival);
    else if (execution->freshness) {
        execution->stage = STAGE_STAGING;
        freshness_check(execution->freshness, execution->runner->core, !execution->has_relocked,
                        on_checked, execution);
    } else
        hand_to_executor(execution);
}

static void on_staged(void *userdata, int r, _unused_ const Result *result, const Error *error) {
    Execution *execution = userdata;
    execution->file_job = NULL;
    if (!execution->attempt->task) /* a call, which has ended with its worker */
        return;
    if (r == -ENODATA || execution_is_called_off(execution))
        execution_abandon(execution);
    else if (r < 0)
        execution_fail(execution, REASON_START, error->message);
    else
        start_unless_up_to_date(execution);
}

void execution_start(Execution *execution) {
    Attempt *attempt = execution->attempt;
    Executor *executor = execution_executor(execution);
    if (attempt->is_prefetched_call) { /* it goes with the call before it */
        execution->stage = STAGE_HANDED;
        return;
    }
    crash_point("runner-before-start");
    if (attempt->task->spec->tmp && executor_traits[attempt->executor_kind].runs_command)
        execution->leftovers |= LEFT_TMP;
    if (executor_traits[attempt->executor_kind].runs_command)
        data_check_folders(execution->runner->config.data, attempt);
    /* Prefetched starts must reach the executor in order, so none can wait for a thread to make
     * its folders. */
    if (execution_is_called_off(execution) ||
        (attempt->provisional && !data_keep_folders_ready(execution->runner->config.data, attempt)))
        execution_abandon(execution);
    else if (!executor)
        execution_fail(execution, REASON_START, "this scheduler can no longer run tasks there");
    else if (spec_has_files(attempt->task->spec) &&
             (execution->file_job =
                  file_job_stage(execution->runner->config.data, attempt, on_staged, execution)))
        execution->stage = STAGE_STAGING;
    else
        start_unless_up_to_date(execution);
}

static void on_note_written(void *userdata, _unused_ const ChildResult *result) {
    Execution *execution = userdata;
    Executor *executor = execution_executor(execution);
    execution->note_writer = NULL;
    if (execution->stage == STAGE_HANDED && execution->attempt->stop == STOP_TERMINATE)
        executor->ops->control(executor, execution->attempt, EFFECT_TERMINATE);
}

void execution_control(Execution *execution, unsigned effects) {
    Attempt *attempt = execution->attempt;
    Executor *executor = execution_executor(execution);
    if (attempt->stop != STOP_NONE) {
        file_job_interrupt(execution->file_job);
        freshness_interrupt(execution->freshness);
    }
    if (execution->stage != STAGE_HANDED || !executor->ops->control)
        return;
    if ((effects & EFFECT_TERMINATE) &&
        (execution->note_writer || timeout_note_start(execution, on_note_written)))
        effects &= ~(unsigned)EFFECT_TERMINATE;
    executor->ops->control(executor, attempt, effects);
    if (effects & EFFECT_SIGNAL)
        core_attempt_signalled(attempt);
}

int runner_exec(Runner *runner, Attempt *attempt, const Dict *request, const Credentials *user,
                Error *error) {
    const RunnerConfig *config = &runner->config;
    const UserFolder user_folder = data_user_folder(config->data, task_batch(attempt->task));
    _cleanup_(start_plan_clear) StartPlan plan;
    start_plan_init(&plan, runner->core, attempt, &user_folder, scheduler_folder(config));
    start_plan_for_exec(&plan, request);
    plan.start_request.credentials = config->shared ? user : NULL;
    Executor *executor = runner->executors[attempt->executor_kind];
    return executor->ops->exec(executor, attempt, &plan.start_request, request, error);
}

int runner_begin_step(Runner *runner, Attempt *attempt, uint64_t *ret_number, Error *error) {
    Executor *executor = runner->executors[attempt->executor_kind];
    return executor->ops->begin_step(executor, attempt, ret_number, error);
}
