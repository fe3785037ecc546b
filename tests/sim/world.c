/* The processes, which outlive a daemon, and what an executor makes of them. */

#include <signal.h>

#include "daemon/core/attempt.h"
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

void world_start(Sim *sim, Attempt *attempt) {
    if (is_called_off(attempt)) {
        sim_trace(sim, "  %" PRIu64 " is abandoned", attempt->id);
        core_attempt_abandoned(sim->core, attempt);
        return;
    }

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
               process->stage != STAGE_ALIVE || process->executor_kind == EXECUTOR_ACTOR);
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
    for (size_t i = 0; process->executor_kind != EXECUTOR_ACTOR && i < sim->processes.n; i++)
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
    sim->last_runs[process->id] = (LastRun){process->number, true, process->outcome};
}

static bool is_blocked(const Sim *sim, const Process *process) {
    for (size_t i = 0; i < MAX_WAITERS; i++)
        if (sim->waiters[i].started && sim->waiters[i].caller == process->attempt)
            return true;
    return false;
}

static bool live(Sim *sim, Process *process) {
    static const Reason mishaps[] = {REASON_EXIT, REASON_EXIT, REASON_SIGNAL, REASON_OOM,
                                     REASON_START};
    const Attempt *attempt = process->attempt;
    bool serves = sim->origins[process->id].is_worker && !sim_one_in(sim, 8);
    bool stalled = process->executor_kind == EXECUTOR_ACTOR && attempt->partner &&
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
    if (process->outcome.exit_code == 0 && process->id % 5 != 0)
        ending.result = &result;
    sim_trace(sim, "the end of %" PRIu64 " is reported", process->id);
    model_charge(sim, process);
    core_attempt_ended(sim->core, process->attempt, &ending);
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
    if (process->stage == STAGE_RECALLED) {
        core_attempt_abandoned(sim->core, attempt);
        return true;
    }
    if (process->stage == STAGE_SENT) {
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
               process->stage != STAGE_ALIVE || process->executor_kind == EXECUTOR_ACTOR);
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
