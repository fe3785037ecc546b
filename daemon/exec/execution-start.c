#include "daemon/exec/execution-start.h"

#include "base/crash.h"
#include "daemon/core/attempt.h"
#include "daemon/exec/start-request.h"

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

static void hand_to_executor(Execution *execution) {
    const RunnerConfig *config = &execution->runner->config;
    Attempt *attempt = execution->attempt;
    Executor *executor = execution_executor(execution);
    const UserFolder user_folder = data_user_folder(config->data, task_batch(attempt->task));
    _cleanup_(start_plan_clear) StartPlan plan;
    start_plan_init(&plan, execution->runner->core, attempt, &user_folder,
                    config->location->kind == LOCATION_FOLDER ? config->location->state : NULL);
    if (plan.takes_spares &&
        (execution->spare.id > 0 || data_take_spare(config->data, attempt->uid, &execution->spare)))
        start_plan_add_spares(&plan, &user_folder, execution->spare);

    execution->stage = STAGE_HANDED;
    execution->leftovers |=
        LEFT_DRAFT | (plan.has_logs ? LEFT_LOGS : 0) | (plan.has_inputs ? LEFT_INPUTS : 0);
    if (task_batch(attempt->task)->is_pool)
        start_worker(execution, &plan.start_request);
    else
        executor->ops->start(executor, attempt, &plan.start_request);
    if (attempt->task && (attempt->signals | attempt->main_signals) != 0)
        execution_control(execution, EFFECT_SIGNAL);
}

static void on_staged(void *userdata, int r, _unused_ const Result *result, const Error *error) {
    Execution *execution = userdata;
    execution->file_job = NULL;
    if (r == -ENODATA || execution_is_called_off(execution))
        execution_abandon(execution);
    else if (r < 0)
        execution_fail(execution, REASON_START, error->message);
    else
        hand_to_executor(execution);
}

void execution_start(Execution *execution) {
    Attempt *attempt = execution->attempt;
    Executor *executor = execution_executor(execution);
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
    else if (!executor_traits[attempt->executor_kind].runs_command) {
        execution->stage = STAGE_HANDED;
        executor->ops->start(executor, attempt, NULL);
    } else if ((execution->file_job =
                    file_job_stage(execution->runner->config.data, attempt, on_staged, execution)))
        execution->stage = STAGE_STAGING;
    else
        hand_to_executor(execution);
}

void execution_control(Execution *execution, unsigned effects) {
    Attempt *attempt = execution->attempt;
    Executor *executor = execution_executor(execution);
    if (attempt->stop != STOP_NONE)
        file_job_interrupt(execution->file_job);
    if (execution->stage != STAGE_HANDED || !executor->ops->control)
        return;
    executor->ops->control(executor, attempt, effects);
    if (effects & EFFECT_SIGNAL)
        core_attempt_signalled(attempt);
}
