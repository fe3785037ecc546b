/* The daemon's turns, its clocks and its crashes. */

#include "daemon/core/attempt.h"
#include "daemon/core/dispatch.h"
#include "daemon/core/restore.h"
#include "daemon/store/load.h"
#include "daemon/store/save.h"
#include "tests/sim/sim.h"
#include "tests/support/rig.h"

typedef struct Due {
    Attempt *attempt;
    unsigned effects;
} Due;

static void configure_owner(void *userdata, Owner *owner) {
    if (owner->uid == FIRST_UID + 1 && sim_uses(userdata, "caps"))
        owner_set_limits(owner, (CapAmounts){{UINT64_C(3) * MILLI, UINT64_C(6) << 30, MILLI}});
}

static bool can_prefetch(void *userdata, _unused_ const Spec *spec) {
    return sim_uses(userdata, "lines");
}

static Core *restore(Sim *sim) {
    Core *core = core_new(&sim->machine, &sim->policy, sim->now);
    sim->db.next_span = 0;
    if (database_load(&sim->db, core) < 0)
        sim_fail(sim, 0, sim->db.cause);
    return core;
}

void daemon_begin(Sim *sim) {
    sim->now = (Instant){1000 * USEC_PER_SEC, 1700000000 * USEC_PER_SEC};
    sim->machine = rig_machine();
    sim->policy = (Policy){
        .default_grace = 5 * USEC_PER_SEC,
        .kill_delay = sim_uses(sim, "pre-kill") ? 3 * USEC_PER_SEC : 0,
        .remote_slots = 2,
        .reports_cancels = true,
        .history_cache = sim_uses(sim, "archive") ? sim_below(sim, 3) << 16 : UINT64_MAX,
        .brief = 2 * USEC_PER_SEC,
        .configure_owner = configure_owner,
        .can_prefetch = can_prefetch,
        .userdata = sim,
    };
    rules_draw(sim);
    must(database_create(&sim->db, NULL));
    sim->core = restore(sim);
}

static void free_core(Sim *sim) {
    for (size_t i = 0; i < MAX_WAITERS; i++) {
        core_wait_end(sim->core, &sim->waiters[i]);
        ids_clear(&sim->waiters[i].ids);
    }
    core_free(TAKE_PTR(sim->core));
}

void daemon_end(Sim *sim) {
    free_core(sim);
    database_close(&sim->db);
    free(sim->processes.items);
}

static void advance_once(Sim *sim) {
    Core *core = sim->core;
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        sim->was_prefetched[attempt->id] = attempt->prefetched;
    rules_note_victims(sim);
    core_advance(core);
    model_catch_up(sim);
    rules_check_victims(sim);
    model_check_starts(sim);

    /* A search that was skipped would have found nothing. */
    uint64_t n_starts = core->n_starts;
    if (TAKE(core->nothing_fits, false))
        dispatch(core);
    EXPECT(sim, 0, core->n_starts == n_starts);
}

static void advance(Sim *sim) {
    Core *core = sim->core;
    advance_once(sim);
    if (core->wants_gpu_check) {
        core_set_foreign_gpus(core, sim_one_in(sim, 4) ? sim_below(sim, 4) : 0);
        advance_once(sim);
    }
    model_check(sim);
}

static void save(Sim *sim) {
    if (core_is_dirty(sim->core) && database_save(&sim->db, sim->core) < 0)
        sim_fail(sim, 0, sim->db.cause);
    model_copy(&sim->stored, &sim->model);
}

/* All are taken before any is carried out, as what that sets off has not been stored. */
static void apply_effects(Sim *sim, unsigned mask) {
    _cleanup_vector_ VECTOR(Due) due = {0};
    for (Due next; (next.attempt = core_next_effect(sim->core, mask, &next.effects));)
        VECTOR_PUSH(&due, next);

    for (size_t i = 0; i < due.n; i++) {
        const Due *item = &due.items[i];
        sim->digest = sim->digest * 31 + item->attempt->id * 256 + item->effects;
        if (item->effects & EFFECT_RELEASE)
            world_release(sim, item->attempt);
        else if (item->attempt->task && (item->effects & EFFECT_START))
            world_start(sim, item->attempt);
        else if (item->attempt->task)
            world_control(sim, item->attempt, item->effects);
    }
}

/* Nothing that was decided has failed to reach its process. */
static void check_effects_arrived(Sim *sim) {
    LIST_FOREACH (attempt, &sim->core->attempts, Attempt, link) {
        const Process *process = attempt->run;
        if (attempt->effects != 0)
            continue;
        EXPECT(sim, attempt->id,
               process && (process->stage != STAGE_PREFETCHED || attempt->prefetched));
        EXPECT(sim, attempt->id, process->frozen == attempt->paused);
        if (attempt->stop > STOP_SOFT && !attempt->deferred)
            EXPECT(sim, attempt->id,
                   process->killed || (process->terminated && attempt->stop != STOP_KILL));
    }
}

static void read_events(Sim *sim) {
    Core *core = sim->core;
    LIST_DRAIN (waiter, &core->woken, Waiter, link)
        core_wait_end(core, waiter);
    for (size_t i = 0; i < core->garbage.n; i++) {
        const Garbage *garbage = &core->garbage.items[i];
        EXPECT(sim, garbage->id, garbage->n_logs == 0 || sim->model.tasks[garbage->id].cleaned);
    }
    for (size_t i = 0; i < core->cancels.n && sim_one_in(sim, 2); i++) {
        const Task *task = core_find(core, core->cancels.items[i].range.first);
        if (task && task->attempt)
            core_attempt_proceed(core, task->attempt);
    }

    core->garbage.n = core->cancels.n = 0;
    for (EventKind events = 0; events < EVENT_KIND_COUNT; events++)
        core->events[events].n = 0;
}

void step_turn(Sim *sim) {
    sim_trace(sim, "turn");
    advance(sim);
    save(sim);
    apply_effects(sim, ~0U);
    check_effects_arrived(sim);
    read_events(sim);
    model_check(sim);
    sim_archive(sim);

    /* The daemon exits here, and the next one takes work again. */
    if (sim->core->halting && core_n_unfinished(sim->core) == 0) {
        sim->core->halting = false;
        sim->core->dirty.settings = true;
    }
}

static int refuse_commit(_unused_ void *userdata) {
    return 1;
}

void step_failed_write(Sim *sim) {
    sim_trace(sim, "a turn whose write fails");
    advance(sim);
    sqlite3_commit_hook(sim->db.sql, refuse_commit, NULL);
    if (core_is_dirty(sim->core) && database_save(&sim->db, sim->core) >= 0)
        model_copy(&sim->stored, &sim->model); /* it came to no change */
    sqlite3_commit_hook(sim->db.sql, NULL, NULL);
    apply_effects(sim, EFFECTS_URGENT);
}

static void recover(Sim *sim) {
    free_core(sim);
    if (sim_one_in(sim, 4)) {
        const Gpu first = sim->machine.gpus[0];
        sim->machine.gpus[0] = sim->machine.gpus[1];
        sim->machine.gpus[1] = first;
    }
    sim->core = restore(sim);
    model_copy(&sim->model, &sim->stored);
    model_check(sim);
    world_adopt(sim);
    tally.crashes++;
}

/* Between any two steps, or between a write and its effects. */
void step_crash(Sim *sim) {
    if (sim_one_in(sim, 2)) {
        sim_trace(sim, "a write");
        advance(sim);
        save(sim);
        _cleanup_(core_freep) Core *restored = restore(sim);
        audit_restored(sim, restored);
    }
    sim_trace(sim, "crash");
    if (sim_one_in(sim, 5))
        world_lose_all(sim);
    if (sim_one_in(sim, 2))
        daemon_pass_time(sim, sim_below(sim, 10 * USEC_PER_SEC));
    recover(sim);
}

void step_reboot(Sim *sim) {
    sim_trace(sim, "reboot");
    world_lose_all(sim);
    for (size_t i = 0; i < sim->processes.n; i++)
        sim->processes.items[i]->is_from_earlier_boot = true;
    sim->now.monotonic = 1 + sim_below(sim, 2000 * USEC_PER_SEC);
    sim->now.realtime += sim_below(sim, 100 * USEC_PER_SEC);
    recover(sim);
}

void daemon_pass_time(Sim *sim, usec_t time) {
    sim_trace(sim, "%s pass", format_duration(time).text);
    sim->now.monotonic += time;
    sim->now.realtime += time;
    core_set_time(sim->core, sim->now);
}

void step_time(Sim *sim) {
    daemon_pass_time(sim, sim_below(sim, 3 * USEC_PER_SEC));
}

void step_clock_jump(Sim *sim) {
    sim_trace(sim, "the clock jumps");
    sim->now.realtime += sim_below(sim, 60 * USEC_PER_SEC) - 30 * USEC_PER_SEC;
    core_set_time(sim->core, sim->now);
}
