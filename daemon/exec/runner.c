#include "daemon/exec/runner.h"

#include "base/crash.h"
#include "daemon/core/attempt.h"
#include "daemon/exec/actor/calls.h"

#define EFFECTS_CONTROL (EFFECTS_URGENT | EFFECT_LIMIT | EFFECT_PROCEED)

Executor *executor_new(Runner *runner, const ExecutorOps *ops) {
    Executor *executor = xnew(Executor);
    *executor = (Executor){ops, runner};
    return executor;
}

void executor_free(Executor *executor) {
    free(executor);
}

int runner_new(const RunnerConfig *config, Runner **ret, _unused_ Error *error) {
    Runner *runner = xnew(Runner);
    runner->config = *config;
    list_init(&runner->flights);
    list_init(&runner->unstarted);
    list_init(&runner->restarting);
    list_init(&runner->spent);
    runner->executors[PLACE_ACTOR] = calls_executor_new(runner);
    runner->executors[PLACE_STORED] = put_executor_new(runner);
    *ret = runner;
    return 0;
}

void runner_set_core(Runner *runner, Core *core) {
    runner->core = core;
    data_set_core(runner->config.data, core);
}

void runner_set_executor(Runner *runner, Place place, Executor *executor) {
    assert(!runner->executors[place]);
    runner->executors[place] = executor;
}

void runner_free(Runner *runner) {
    if (!runner)
        return;
    for (Place place = 0; place < PLACE_COUNT; place++)
        if (runner->executors[place])
            runner->executors[place]->ops->free(runner->executors[place]);
    LIST_DRAIN (flight, &runner->flights, Flight, link)
        flight_free(flight);
    timer_stop(&runner->wake);
    free(runner->due.items);
    free(runner);
}

int runner_check(Runner *runner, Place place, const Dict *options, Error *error) {
    Executor *executor = runner->executors[place];
    if (!executor)
        return error_set(error, ERROR_NOT_SUPPORTED, "this scheduler cannot run tasks there");
    return executor->ops->check ? executor->ops->check(executor, options, error) : 0;
}

static void on_wake(_unused_ void *userdata) {
}

void runner_wake(Runner *runner) {
    timer_start(&runner->wake, runner->config.loop, 0, on_wake, NULL);
}

static void flush(Runner *runner) {
    for (Place place = 0; place < PLACE_COUNT; place++) {
        Executor *executor = runner->executors[place];
        if (executor && executor->ops->flush)
            executor->ops->flush(executor);
    }
}

/* All are taken before any is carried out: what that sets off has not been stored yet. */
static void take_effects(Runner *runner, unsigned mask) {
    runner->due.n = 0;
    for (Due due; (due.attempt = core_next_effect(runner->core, mask, &due.effects));)
        VECTOR_PUSH(&runner->due, due);
}

#define DUE_FOREACH(item, runner)                                                                  \
    for (Due *item = (runner)->due.items; item && item < (runner)->due.items + (runner)->due.n;    \
         item++)

static void adopt(Flight *flight) {
    Executor *executor = flight_executor(flight);
    if (executor)
        executor->ops->adopt(executor, flight->attempt);
    else
        flight_fail(flight, REASON_LOST,
                    "the scheduler can no longer reach the place where it ran");
}

void runner_adopt(Runner *runner, const Dict *last_seen) {
    data_sweep(runner->config.data);
    take_effects(runner, EFFECT_ADOPT);
    DUE_FOREACH(due, runner) {
        Flight *flight = flight_new(runner, due->attempt);
        flight->stage = STAGE_HANDED;
        flight->adopted = true;
        if (due->attempt->place <= PLACE_REMOTE)
            flight->leftovers = LEFT_LOGS | LEFT_DRAFT | LEFT_INPUTS;
    }
    runner_recall_seen(runner, last_seen);
    DUE_FOREACH(due, runner)
    if (due->attempt->task)
        adopt(due->attempt->run);

    for (Place place = 0; place < PLACE_COUNT; place++) {
        Executor *executor = runner->executors[place];
        if (executor && executor->ops->adopted_all)
            executor->ops->adopted_all(executor);
    }
    flush(runner);
    runner_wake(runner);
}

static void prepare(Flight *flight) {
    Executor *executor = flight_executor(flight);
    if (!executor || !executor->ops->prepare || !flight->attempt->task)
        return;
    executor->ops->prepare(executor, flight->attempt);
    core_attempt_touch(flight->runner->core, flight->attempt);
}

void runner_prepare(Runner *runner) {
    LIST_FOREACH (attempt, &runner->core->effects, Attempt, effect_link)
        if ((attempt->effects & EFFECT_START) && !attempt->run)
            prepare(flight_new(runner, attempt));
    LIST_DRAIN (flight, &runner->unstarted, Flight, again) {
        prepare(flight);
        list_append(&runner->restarting, &flight->again);
    }
}

static bool has_run(const Attempt *attempt) {
    const Flight *flight = attempt->run;
    return flight && flight->stage == STAGE_ENDED;
}

static void release(Runner *runner, Attempt *attempt) {
    Executor *executor = runner->executors[attempt->place];
    Flight *flight = attempt->run;
    crash_point("runner-before-release");
    if (executor && executor->ops->release)
        executor->ops->release(executor, attempt);
    if (has_run(attempt))
        data_tidy(runner->config.data, attempt->uid, (FileKey){attempt->id, attempt->number},
                  flight->leftovers);
    if (flight && flight->spare.id > 0)
        data_tidy(runner->config.data, attempt->uid, flight->spare, LEFT_LOGS);
    if (flight) {
        chore_forget(TAKE_PTR(flight->chore), true);
        flight_free(flight);
    }
    attempt_free(attempt);
}

static void carry_out(const Due *due) {
    Attempt *attempt = due->attempt;
    if (attempt && attempt->task && (due->effects & EFFECT_START))
        flight_start(attempt->run);
    else if (attempt && attempt->task && (due->effects & EFFECTS_CONTROL))
        flight_control(attempt->run, due->effects & EFFECTS_CONTROL);
}

void runner_apply(Runner *runner, bool stored) {
    take_effects(runner, stored ? ~(unsigned)EFFECT_ADOPT : EFFECTS_URGENT);

    /* The number of one that never ran is used again, perhaps by a start in this very turn. */
    DUE_FOREACH(due, runner)
    if ((due->effects & EFFECT_RELEASE) && !has_run(due->attempt))
        release(runner, TAKE_PTR(due->attempt));
    DUE_FOREACH(due, runner)
    carry_out(due);
    if (stored)
        LIST_DRAIN (flight, &runner->restarting, Flight, again)
            if (flight->attempt->task)
                flight_start(flight);
    flush(runner);

    DUE_FOREACH(due, runner)
    if (due->attempt && (due->effects & EFFECT_RELEASE)) {
        Flight *flight = due->attempt->run;
        list_remove(&flight->again);
        list_append(&runner->spent, &flight->again);
    }
    if (!stored)
        return;
    data_collect(runner->config.data);
    if (core_is_dirty(runner->core) || !list_is_empty(&runner->core->effects))
        runner_wake(runner);
}

void runner_release(Runner *runner) {
    LIST_DRAIN (flight, &runner->spent, Flight, again)
        release(runner, flight->attempt);
    flush(runner);
}

void runner_inspect(Runner *runner, const Attempt *attempt, bool measure, Inspection *ret) {
    const Flight *flight = attempt->run;
    Executor *executor = runner->executors[attempt->place];
    if (!flight)
        return;
    const char *obstacle = data_obstacle(runner->config.data);
    if (flight->stage == STAGE_STAGING)
        dict_add_text(&ret->detail, "message", obstacle ?: "its inputs are being checked");
    else if (flight->stage == STAGE_SEALING) {
        dict_add_text(&ret->detail, "message", obstacle ?: "its result is being stored");
        ret->usage = flight->outcome.usage;
    } else if (flight->stage == STAGE_HANDED && executor && executor->ops->inspect)
        executor->ops->inspect(executor, attempt, measure, ret);
}
