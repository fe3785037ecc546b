/* The processes, which outlive a daemon, and what an executor makes of them. */

#include <signal.h>

#include "daemon/core/attempt.h"
#include "daemon/core/call-prefetch.h"
#include "daemon/core/disk-quota.h"
#include "tests/sim/sim.h"

static void drop_process(Sim *sim, size_t at) {
    free(sim->processes.items[at]);
    sim->processes.items[at] = sim->processes.items[--sim->processes.n];
}

static bool is_called_off(const Attempt *attempt) {
    const Batch *batch = task_batch(attempt->task);
    return attempt->stop != STOP_NONE || (batch->foreground && !batch->attached) ||
           attempt_is_recalled(attempt);
}

/* Returns whether the attempt will not run: another task holds its output, or it is up to date. */
static bool check_files(Sim *sim, Attempt *attempt) {
    const Ending ending = {.outcome.reason = REASON_EXIT, .is_up_to_date = true};
    if (attempt->number <= sim->last_runs[attempt->id].number || sim_one_in(sim, 2))
        return false;
    if (sim_one_in(sim, 2)) {
        sim_trace(sim, "  %" PRIu64 " is postponed", attempt->id);
        core_attempt_postponed(sim->core, attempt, USEC_PER_SEC, "waits for its output");
        return true;
    }
    sim_trace(sim, "  %" PRIu64 " is up to date", attempt->id);
    sim->last_runs[attempt->id].spared = attempt->number;
    core_attempt_ended(sim->core, attempt, &ending);
    return true;
}

void world_start(Sim *sim, Attempt *attempt) {
    if (is_called_off(attempt)) {
        sim_trace(sim, "  %" PRIu64 " is abandoned", attempt->id);
        core_attempt_abandoned(sim->core, attempt);
        return;
    }

    if (!attempt->provisional && attempt->task->spec->writes.size > 0 && check_files(sim, attempt))
        return;

    Process *process = attempt->run = xnew(Process);
    *process = (Process){.stage = STAGE_SENT,
                         .id = attempt->id,
                         .number = attempt->number,
                         .executor_kind = attempt->executor_kind,
                         .attempt = attempt,
                         .gpu_share = attempt->gpu_share,
                         .frozen = attempt->paused};
    for (size_t i = 0; i < ELEMENTSOF(process->gpus); i++)
        if (attempt->gpu_mask >> i & 1)
            process->gpus[i] = sim->core->machine.gpus[i].uuid;
    VECTOR_PUSH(&sim->processes, process);
    keeper_take(sim, process);
}

void world_control(Sim *sim, Attempt *attempt, unsigned effects) {
    Process *process = attempt->run;
    if (effects & (EFFECT_TERMINATE | EFFECT_KILL))
        EXPECT(sim, attempt->id, attempt->stop > STOP_SOFT);
    if (!process)
        return;
    if ((effects & EFFECT_PROCEED) && process->stage == STAGE_PREFETCHED)
        process->stage = STAGE_SENT;
    if (effects & EFFECT_RECALL)
        keeper_recall(sim);
    if (effects & EFFECT_FREEZE)
        process->frozen = attempt->paused;
    process->terminated |= (effects & EFFECT_TERMINATE) != 0;
    process->killed |= (effects & EFFECT_KILL) != 0;
    attempt->signals = 0;
}

void world_release(Sim *sim, Attempt *attempt) {
    for (size_t i = 0; attempt->run && i < sim->processes.n; i++) {
        const Process *process = sim->processes.items[i];
        if (process != attempt->run)
            continue;
        EXPECT(sim, process->id,
               process->stage != STAGE_ALIVE ||
                   executor_traits[process->executor_kind].runs_in_worker);
        drop_process(sim, i);
        break;
    }
    attempt_free(attempt);
}

static uint32_t gpu_load(const Sim *sim, const char *uuid) {
    uint32_t load = 0;
    for (size_t i = 0; i < sim->processes.n; i++) {
        const Process *process = sim->processes.items[i];
        if (process->stage == STAGE_ALIVE && (process->gpus[0] == uuid || process->gpus[1] == uuid))
            load += process->gpu_share;
    }
    return load;
}

static void be_born(Sim *sim, Process *process) {
    TaskId id = process->id;
    sim_trace(sim, "%" PRIu64 ".%" PRIu32 " is born", id, process->number);
    for (size_t i = 0;
         !executor_traits[process->executor_kind].runs_in_worker && i < sim->processes.n; i++)
        EXPECT(sim, id,
               sim->processes.items[i]->id != id || sim->processes.items[i]->stage != STAGE_ALIVE);
    EXPECT(sim, id, process->number > sim->last_runs[id].number);
    sim->last_runs[id] = (LastRun){.number = process->number};
    process->stage = STAGE_ALIVE;
    process->started = sim->now;
    tally.starts++;

    for (size_t i = 0; i < ELEMENTSOF(process->gpus); i++)
        EXPECT(sim, id, !process->gpus[i] || gpu_load(sim, process->gpus[i]) <= MILLI);
}

static void die(Sim *sim, Process *process, Reason reason, int code) {
    sim_trace(sim, "%" PRIu64 ".%" PRIu32 " dies: %s %d", process->id, process->number,
              reason_names[reason], code);
    process->stage = STAGE_EXITED;
    process->outcome = (Outcome){.reason = reason,
                                 .exit_code = (int16_t)(reason == REASON_EXIT ? code : -1),
                                 .signal = reason == REASON_SIGNAL ? (uint8_t)code : 0,
                                 .usage.cpu = sim_below(sim, 1000)};
    sim->last_runs[process->id] =
        (LastRun){.number = process->number, .exited = true, .outcome = process->outcome};
}

static bool is_blocked(const Sim *sim, const Process *process) {
    for (size_t i = 0; i < MAX_WAITERS; i++)
        if (sim->waiters[i].started && sim->waiters[i].caller == process->attempt)
            return true;
    return false;
}

static bool live(Sim *sim, Process *process) {
    static const Reason mishaps[] = {REASON_EXIT, REASON_EXIT,  REASON_SIGNAL,
                                     REASON_OOM,  REASON_START, REASON_OUTPUT};
    const Attempt *attempt = process->attempt;
    bool serves = sim->origins[process->id].is_worker && !sim_one_in(sim, 8);
    bool stalled = executor_traits[process->executor_kind].runs_in_worker && attempt->partner &&
                   (attempt->partner->paused || attempt->partner->n_waits > 0);

    if (!process->killed && (process->frozen || stalled))
        return false;

    if (process->killed)
        die(sim, process, REASON_SIGNAL, SIGKILL);
    else if (process->terminated && sim_one_in(sim, 2))
        die(sim, process, REASON_SIGNAL, SIGTERM);
    else if (serves || is_blocked(sim, process))
        return false;
    else if (sim_one_in(sim, 5) && sim_uses(sim, "failures"))
        die(sim, process, mishaps[sim_below(sim, ELEMENTSOF(mishaps))], 1 + (int)sim->step % 9);
    else
        die(sim, process, REASON_EXIT, 0);
    keeper_pass_on(sim, process);
    return true;
}

static void report_end(Sim *sim, const Process *process) {
    char bytes[] = "ok";
    Result result = {.size = 2, .checksum = process->id, .embedded = process->id % 2};
    Ending ending = {.outcome = process->outcome};
    if (result.embedded)
        result.bytes = (Buffer){.data = bytes, .size = 2};
    bool gives_error = process->outcome.exit_code > 0 && sim->origins[process->id].is_call;
    if ((process->outcome.exit_code == 0 || gives_error) && process->id % 5 != 0)
        ending.result = &result;
    sim_trace(sim, "the end of %" PRIu64 " is reported", process->id);
    model_charge(sim, process);
    Attempt *worker = process->executor_kind == EXECUTOR_ACTOR ? process->attempt->partner : NULL;
    core_attempt_ended(sim->core, process->attempt, &ending);
    if (!worker)
        return;

    Attempt *next = LIST_FIRST(&worker->prefetched_calls, Attempt, worker_link);
    Process *following = next ? next->run : NULL;
    /* It may have begun under a daemon that died before it stored that. */
    if (following && (following->stage > STAGE_SENT || !sim_one_in(sim, 4))) {
        sim_trace(sim, "  its worker goes on to %" PRIu64, next->id);
        if (following->stage == STAGE_SENT)
            be_born(sim, following);
        core_call_promote(sim->core, next);
        tally.prefetched_calls++;
    }
}

bool world_move(Sim *sim, Process *process) {
    Attempt *attempt = process->attempt;
    if (!attempt->task)
        return false;
    if (process->stage == STAGE_PREFETCHED) {
        if (sim_one_in(sim, 16)) /* no member has ended for too long */
            keeper_recall(sim);
        return false;
    }
    if (attempt->prefetched_to && (process->stage > STAGE_SENT || !sim_one_in(sim, 8)))
        return false;
    if (process->stage == STAGE_RECALLED || attempt->prefetched_to) {
        core_attempt_abandoned(sim->core, attempt);
        return true;
    }
    if (process->stage == STAGE_SENT) {
        const Process *worker = attempt->executor_kind == EXECUTOR_WARM && attempt->partner
                                    ? attempt->partner->run
                                    : NULL;
        if (worker && worker->stage == STAGE_SENT) /* nothing has read the call yet */
            return false;
        be_born(sim, process);
        if (sim_one_in(sim, 4))
            return true;
    }

    if (process->stage == STAGE_ALIVE && !attempt->running) {
        core_attempt_running(sim->core, attempt, &process->started);
        return true;
    }
    if (process->stage == STAGE_ALIVE && process->executor_kind == EXECUTOR_LOCAL &&
        sim_one_in(sim, 64) && sim_uses(sim, "failures") && attempt->stop != STOP_KILL) {
        sim_trace(sim, "%" PRIu64 " writes past its owner's disk quota", process->id);
        core_attempt_over_quota(sim->core, attempt);
        return true;
    }
    if (process->stage == STAGE_ALIVE) {
        if (!live(sim, process))
            return false;
        if (sim_one_in(sim, 4))
            return true;
    }
    report_end(sim, process);
    return true;
}

void step_process(Sim *sim) {
    if (sim->processes.n > 0)
        world_move(sim, sim->processes.items[sim_below(sim, sim->processes.n)]);
}

void world_lose_all(Sim *sim) {
    for (size_t i = 0; i < sim->processes.n; i++)
        if (sim->processes.items[i]->stage > STAGE_SENT)
            die(sim, sim->processes.items[i], REASON_LOST, 0);
}

/* An executor that adopts an attempt makes the process agree with it. */
static void attach(Process *process, Attempt *attempt) {
    process->attempt = attempt;
    attempt->run = process;
    process->prefetch_group = 0;
    process->frozen = attempt->paused;
    process->terminated |= attempt->stop == STOP_TERMINATE && !attempt->deferred;
    process->killed |= attempt->stop == STOP_KILL && !attempt->deferred;
    tally.adoptions++;
}

void world_adopt(Sim *sim) {
    sim->broken_group = 0;
    for (size_t i = sim->processes.n; i-- > 0;) {
        Process *process = sim->processes.items[i];
        const Task *task = core_find(sim->core, process->id);
        Attempt *attempt = task ? task->attempt : NULL;
        if (attempt && attempt->number == process->number && process->stage > STAGE_SENT) {
            attach(process, attempt);
            continue;
        }
        EXPECT(sim, process->id,
               process->stage != STAGE_ALIVE ||
                   executor_traits[process->executor_kind].runs_in_worker);
        drop_process(sim, i);
    }

    unsigned effects;
    for (Attempt *attempt; (attempt = core_next_effect(sim->core, EFFECT_ADOPT, &effects));) {
        attempt->executor_data = sim;
        if (!attempt->run)
            world_start(sim, attempt);
    }
    LIST_FOREACH (attempt, &sim->core->attempts, Attempt, link)
        EXPECT(sim, attempt->id, attempt->executor_data);
}
