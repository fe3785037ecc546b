/* One episode: random steps, then an orderly end in which everything must finish and go. */

#include <stdio.h>

#include "daemon/core/actor.h"
#include "daemon/core/steer.h"
#include "daemon/core/submit.h"
#include "daemon/query/expected-start.h"
#include "daemon/query/explain.h"
#include "tests/sim/sim.h"
#include "tests/support/rig.h"

#define EPISODE_STEPS 1000
#define IDLE_ROUNDS 40 /* without a change, after which the queue is stuck */

typedef struct Step {
    const char *feature; /* NULL if every episode has it */
    unsigned weight;
    void (*take)(Sim *sim);
} Step;

static const Step steps[] = {
    {NULL, 90, step_submit},
    {NULL, 280, step_process},
    {NULL, 150, step_turn},
    {NULL, 50, step_time},
    {NULL, 25, step_clean},
    {"apply", 15, step_apply},
    {"actors", 8, step_start_actor},
    {"pools", 8, step_start_pool},
    {"pools", 80, step_call_pool},
    {"prefetched calls", 15, step_call_burst},
    {"actors", 40, step_call},
    {"actors", 10, step_reset_worker},
    {"lines", 120, step_streak},
    {"cancel", 25, step_cancel},
    {"retry", 20, step_retry},
    {"set", 20, step_set},
    {"pause", 25, step_pause},
    {"signal", 4, step_signal},
    {"keep", 6, step_keep},
    {"evict", 40, step_evict},
    {"evict", 20, step_fetch},
    {"wait", 80, step_wait},
    {"impatience", 8, step_give_up_wait},
    {"drivers", 8, step_driver},
    {"foreground", 20, step_attach},
    {"drain", 6, step_drain},
    {"drain a part", 6, step_drain_part},
    {"reload", 4, step_reload},
    {"bookings", 5, step_book},
    {"configure", 4, step_configure},
    {"measure", 60, step_measure},
    {"outside", 6, step_outside_memory},
    {"halt", 1, step_halt},
    {"crash", 8, step_crash},
    {"reboot", 1, step_reboot},
    {"full disk", 15, step_failed_write},
    {"archive", 10, step_load},
    {"clock", 5, step_clock_jump},
};

Tally tally;

void sim_print(const Sim *sim, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fprintf(stderr, "%4u ", sim->step);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
}

void sim_trace_ids(const Sim *sim, const char *what, const Ids *ids) {
    _cleanup_buffer_ Buffer text = {0};
    if (!sim->tracing || ids->n == 0)
        return;
    ids_format(ids, 0, &text);
    sim_print(sim, "%s %s", what, buffer_string(&text));
}

static void explain_all(const Sim *sim, bool print) {
    _cleanup_buffer_ Buffer why = {0};
    TASK_FOREACH (task, sim->core, IDS(1, MAX_TASKS)) {
        if (task->forgotten)
            continue;
        buffer_truncate(&why, 0);
        core_explain(sim->core, task, &why);
        usec_t start = expected_start(sim->core, task).start;
        if (!print)
            EXPECT(sim, task_id(task), start == 0 || start >= sim->now.realtime);
        if (print)
            sim_print(sim, "= %" PRIu64 " %s: %s", task_id(task), state_names[task->state],
                      buffer_string(&why));
        else
            EXPECT(sim, task_id(task), why.size > 0 || task->state == STATE_RUNNING);
    }
}

void sim_fail(const Sim *sim, TaskId id, const char *broken) {
    if (sim->tracing && sim->core)
        explain_all(sim, true);
    sim_print(sim, "task %" PRIu64 " breaks: %s", id, broken);
    abort();
}

static void check(Sim *sim) {
    model_check(sim);
    audit_counts(sim);
    audit_memory(sim);
    audit_rules(sim);
    audit_waiters(sim);
    audit_prefetch(sim);
    if (sim->step++ % 64 == 0) {
        explain_all(sim, false);
        audit_archive(sim);
        audit_accounts(sim);
    }
    tally.steps++;
}

static void wander(Sim *sim) {
    _cleanup_vector_ VECTOR(uint8_t) lots = {0};
    for (size_t i = 0; i < ELEMENTSOF(steps); i++) {
        bool used = !steps[i].feature || sim_uses(sim, steps[i].feature);
        for (unsigned n = used ? steps[i].weight : 0; n > 0; n--)
            VECTOR_PUSH(&lots, (uint8_t)i);
    }
    while (sim->step < EPISODE_STEPS) {
        steps[lots.items[sim_below(sim, lots.n)]].take(sim);
        check(sim);
    }
}

/* Lifts whatever a person would have to lift. */
static void let_go(Sim *sim) {
    Core *core = sim->core;
    _cleanup_ids_ Ids changed = {0};
    sim->machine.total = rig_machine().total;
    core_set_capacity(core, &sim->machine, &(Dict){0});
    core_drain(core, NULL);
    rules_let_go(sim);
    core_set_machine_memory(core, (MachineMemory){0});
    sim_load(sim, IDS(1, MAX_TASKS), 0);
    core_set_paused(core, IDS(1, MAX_TASKS), false, &changed);
    core_keep(core, IDS(1, MAX_TASKS), false, &changed);
    for (size_t i = 0; i < core->batches.n; i++)
        if (core->batches.items[i]->foreground && !core->batches.items[i]->attached)
            core_attach(core, core->batches.items[i], (int[]){0, 1, 2}, NULL);
    check(sim);
}

/* Actors and recurring tasks never end by themselves. */
static void stop_endless(Sim *sim) {
    _cleanup_ids_ Ids ids = {0};
    LIST_FOREACH (actor, &sim->core->actors, Actor, link)
        ids_add_range(&ids, actor->pool->first, batch_last(actor->pool));
    LIST_FOREACH (batch, &sim->core->unfinished, Batch, link)
        if (batch->recurs)
            ids_add(&ids, batch->first);
    ids_normalize(&ids);
    sim->may_deadlock |= ids.n > 0;
    sim_cancel(sim, &ids, &CANCEL_DEFAULT);
    core_settle(sim->core);
    check(sim);
}

/* A subtree can gain a task that a blocked one is in the way of, and a retry can bring back one
 * that waits for what comes after its own subtree. */
static void cancel_after_subtrees(Sim *sim) {
    _cleanup_ids_ Ids ids = {0};
    LIST_FOREACH (batch, &sim->core->unfinished, Batch, link)
        if (sim->origins[batch->first].edges[EDGE_AFTER_TREE][0].first > 0)
            ids_add_range(&ids, batch->first, batch_last(batch));
    ids_normalize(&ids);
    sim_cancel(sim, &ids, &CANCEL_DEFAULT);
    core_settle(sim->core);
}

/* A task that is blocked does not exit, so a wait that should have been refused sticks here. */
static void drain(Sim *sim) {
    sim_trace(sim, "draining");
    let_go(sim);
    stop_endless(sim);
    const uint64_t last_step = sim->step + 100000;
    for (unsigned idle = 0; core_n_unfinished(sim->core) > 0; idle++) {
        step_turn(sim);
        check(sim);
        for (size_t i = 0; i < sim->processes.n; i++) {
            idle = world_move(sim, sim->processes.items[i]) ? 0 : idle;
            check(sim);
        }
        daemon_pass_time(sim, (1 + idle) * USEC_PER_SEC);
        bool is_blocked = false;
        for (size_t i = 0; i < MAX_WAITERS; i++)
            is_blocked |= sim->waiters[i].started && sim->waiters[i].caller;
        if (idle == IDLE_ROUNDS / 2 && (is_blocked || sim_uses(sim, "retry") ||
                                        sim_uses(sim, "evict") || sim_uses(sim, "requeue")))
            cancel_after_subtrees(sim);
        if (idle == IDLE_ROUNDS / 2 && sim->may_deadlock)
            for (size_t i = 0; i < MAX_WAITERS; i++)
                core_wait_end(sim->core, &sim->waiters[i]);
        EXPECT(sim, 0, idle < IDLE_ROUNDS);
        EXPECT(sim, 0, sim->step < last_step); /* tasks that start for ever are never idle */
    }
}

static int count_row(void *n, _unused_ const Value *row) {
    ++*(size_t *)n;
    return 0;
}

static void leave_nothing(Sim *sim) {
    for (size_t i = 0; i < sim->core->batches.n; i++)
        if (sim->core->batches.items[i]->attached)
            core_detach(sim->core, sim->core->batches.items[i]);
    step_turn(sim);
    sim_clean(sim, IDS(1, MAX_TASKS));
    /* A batch that archived ones referred to goes only when the store says that none is left. */
    for (unsigned i = 0; i < 4; i++) {
        step_turn(sim);
        daemon_pass_time(sim, USEC_PER_SEC);
    }
    EXPECT(sim, 0, sim->core->batches.n == 0 && sim->processes.n == 0 && !sim->core->keys);
    check(sim);

    size_t n_rows = 0;
    for (Table table = 0; table <= TABLE_KEYS; table++)
        EXPECT(sim, 0,
               DATABASE_SELECT(&sim->db, table, count_row, &n_rows, "", 0) == 0 && n_rows == 0);
}

uint64_t sim_run_episode(uint64_t seed, bool tracing) {
    _cleanup_free_ Sim *sim = xnew(Sim);
    sim->seed = seed;
    sim->random = seed << 32;
    sim->tracing = tracing;
    sim->features = 40 + sim_below(sim, 61);
    sim->model.end = sim->stored.end = 1;

    daemon_begin(sim);
    wander(sim);
    drain(sim);
    leave_nothing(sim);
    audit_accounts(sim);
    sim_trace(sim, "all is well");
    daemon_end(sim);
    return sim->digest;
}
