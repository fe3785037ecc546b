/* One attempt's way from its start to its end: inputs, executor, seal. */

#include "daemon/core/attempt.h"
#include "daemon/exec/launch.h"
#include "daemon/exec/runner-private.h"

Flight *flight_new(Runner *runner, Attempt *attempt) {
    Flight *flight = attempt->run = xnew(Flight);
    flight->runner = runner;
    flight->attempt = attempt;
    list_append(&runner->flights, &flight->link);
    return flight;
}

void flight_free(Flight *flight) {
    flight->attempt->run = NULL;
    chore_forget(flight->chore, false);
    list_remove(&flight->link);
    list_remove(&flight->again);
    free(flight->message);
    dict_clear(&flight->detail);
    free(flight);
}

static void end(Flight *flight, const Ending *ending) {
    flight->stage = STAGE_ENDED;
    if (ending->outcome.reason == REASON_START)
        data_doubt_folders(flight->runner->config.data);
    core_attempt_ended(flight->runner->core, flight->attempt, ending);
}

void flight_fail(Flight *flight, Reason reason, const char *message) {
    end(flight, &(Ending){.outcome = {.reason = reason, .exit_code = -1}, .message = message});
}

static bool is_called_off(const Attempt *attempt) {
    const Batch *batch = task_batch(attempt->task);
    return attempt->stop != STOP_NONE || (batch->foreground && !batch->attached);
}

static void abandon(Flight *flight) {
    flight->stage = STAGE_NEW;
    list_remove(&flight->again);
    core_attempt_abandoned(flight->runner->core, flight->attempt);
}

static void launch(Flight *flight) {
    const RunnerConfig *config = &flight->runner->config;
    Attempt *attempt = flight->attempt;
    Executor *executor = flight_executor(flight);
    const Area area = data_area(config->data, task_batch(attempt->task));
    _cleanup_(launch_plan_clear) LaunchPlan plan;
    launch_plan_init(&plan, flight->runner->core, attempt, &area,
                     config->location->kind == LOCATION_FOLDER ? config->location->state : NULL);

    flight->stage = STAGE_HANDED;
    flight->leftovers =
        LEFT_DRAFT | (plan.has_logs ? LEFT_LOGS : 0) | (plan.has_inputs ? LEFT_INPUTS : 0);
    executor->ops->start(executor, attempt, &plan.launch);
    if (attempt->task && attempt->signals != 0)
        flight_control(flight, EFFECT_SIGNAL);
}

static void on_staged(void *userdata, int r, _unused_ const Result *result, const Error *error) {
    Flight *flight = userdata;
    flight->chore = NULL;
    if (r == -ENODATA || is_called_off(flight->attempt))
        abandon(flight);
    else if (r < 0)
        flight_fail(flight, REASON_START, error->message);
    else
        launch(flight);
}

void flight_start(Flight *flight) {
    Attempt *attempt = flight->attempt;
    Executor *executor = flight_executor(flight);
    if (is_called_off(attempt))
        abandon(flight);
    else if (!executor)
        flight_fail(flight, REASON_START, "this scheduler can no longer run tasks there");
    else if (attempt->place > PLACE_REMOTE) {
        flight->stage = STAGE_HANDED;
        executor->ops->start(executor, attempt, NULL);
    } else if ((flight->chore =
                    chore_stage(flight->runner->config.data, attempt, on_staged, flight)))
        flight->stage = STAGE_STAGING;
    else
        launch(flight);
}

void flight_control(Flight *flight, unsigned effects) {
    Attempt *attempt = flight->attempt;
    Executor *executor = flight_executor(flight);
    if (attempt->stop != STOP_NONE)
        chore_interrupt(flight->chore);
    if (flight->stage != STAGE_HANDED)
        return;
    executor->ops->control(executor, attempt, effects);
    if (effects & EFFECT_SIGNAL)
        attempt->signals = 0;
}

void runner_report_running(Runner *runner, Attempt *attempt, const Instant *started,
                           const int held[LAUNCH_HELD]) {
    for (int i = 0; held && i < LAUNCH_HELD; i++)
        safe_close(held[i]);
    core_attempt_running(runner->core, attempt, started);
}

void flight_on_sealed(void *userdata, int r, const Result *result, const Error *error) {
    Flight *flight = userdata;
    flight->chore = NULL;
    if (!flight->attempt->task) { /* the core has ended the call itself */
        if (result)
            VECTOR_PUSH(
                &flight->runner->core->garbage,
                (Garbage){flight->attempt->id, flight->attempt->uid, 0, flight->attempt->number});
        return;
    }

    Ending ending = {flight->outcome, flight->message, &flight->detail, result};
    if (r < 0) {
        ending.outcome.reason = REASON_LOST;
        ending.message = error->message;
    } else
        flight->leftovers &= ~(unsigned)LEFT_DRAFT;
    end(flight, &ending);
}

void flight_await_seal(Flight *flight, Chore *chore) {
    flight->stage = STAGE_SEALING;
    flight->outcome = (Outcome){.reason = REASON_EXIT};
    flight->chore = chore;
}

void runner_report_ended(Runner *runner, Attempt *attempt, const Ending *ending) {
    Flight *flight = attempt->run;
    const Outcome *outcome = &ending->outcome;
    if (outcome->reason != REASON_EXIT || outcome->exit_code != 0 || attempt->stop != STOP_NONE ||
        attempt->place > PLACE_REMOTE || task_batch(attempt->task)->is_pool) {
        end(flight, ending);
        return;
    }

    Chore *chore =
        chore_seal_draft(runner->config.data, attempt, flight->adopted, flight_on_sealed, flight);
    if (!chore) {
        flight->leftovers &= ~(unsigned)LEFT_DRAFT;
        end(flight, ending);
        return;
    }
    flight_await_seal(flight, chore);
    flight->outcome = *outcome;
    flight->message = ending->message ? xstrdup(ending->message) : NULL;
    if (ending->detail)
        dict_assign(&flight->detail, ending->detail);
}

void runner_report_unstarted(Runner *runner, Attempt *attempt) {
    Flight *flight = attempt->run;
    flight->adopted = false;
    if (is_called_off(attempt)) {
        abandon(flight);
        return;
    }
    flight->stage = STAGE_NEW;
    list_append(&runner->unstarted, &flight->again);
    runner_wake(runner);
}

void runner_report_handle(Runner *runner, Attempt *attempt) {
    core_attempt_touch(runner->core, attempt);
}
