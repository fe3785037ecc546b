/* A seeded simulation of the real core and the real SQL store.
 *
 * Clients (submits.c, commands.c), processes (world.c, prefetch.c) and the daemon's turns and
 * crashes (daemon.c) take steps in a random order. After each, the core is held against a model
 * that is built from the requests and the processes alone (model.c), and against itself (audit.c).
 *
 * An episode is a function of its seed. Each uses a random part of the steps and options, which
 * reaches states that a mix of everything would keep breaking up. */
#pragma once

#include "daemon/core/calendar.h"
#include "daemon/core/cancel.h"
#include "daemon/core/controls.h"
#include "daemon/core/drains.h"
#include "daemon/core/past-share.h"
#include "daemon/core/waiter.h"
#include "daemon/store/database.h"

#define MAX_TASKS 512 /* in one episode */
#define MAX_WAITERS 8
#define N_USERS 3
#define N_QUEUES 4
#define FIRST_UID 1000
#define RANGES_PER_EDGE 2

/* What was asked for at a task's submit, and never changes. */
typedef struct Origin {
    TaskId parent;
    uint32_t parent_attempt;
    uint64_t driver;
    bool detached, pure, has_failure_limit, is_worker, is_call, is_notification, recurs;
    bool temporary;
    IdRange edges[EDGE_KIND_COUNT][RANGES_PER_EDGE]; /* those from 0 are not there */
    ConditionTest tests[RANGES_PER_EDGE];            /* each range of EDGE_WHEN is a condition */
    bool needs_one_condition;
} Origin;

/* What is expected of a task. */
typedef struct Known {
    uint16_t needs[4]; /* by Resource; memory in GiB */
    bool cleaned;
    bool doomed;     /* it must end as cancelled */
    bool may_cancel; /* a cancel has named it */
    bool may_revive; /* it may leave its ended state */

    /* As last seen. */
    uint8_t state, reason;
    uint32_t n_attempts;
    usec_t last_run_at; /* if it recurs */
} Known;

/* A crash takes it back to its copy from the last commit. */
typedef struct Model {
    TaskId end;
    uint64_t n_idempotency_records;
    uint64_t charged[FIGURE_COUNT]; /* only those that accounts.c checks */
    Known tasks[MAX_TASKS];
} Model;

/* A task's own account of its last run, which no crash takes back. */
typedef struct LastRun {
    uint32_t number;
    bool exited;
    Outcome outcome;
    uint32_t spared; /* the number of an attempt that was up to date; or 0 */
} LastRun;

typedef enum Stage {
    STAGE_FREE,
    STAGE_PREFETCHED,
    STAGE_RECALLED,
    STAGE_SENT, /* it is about to be born */
    STAGE_ALIVE,
    STAGE_EXITED, /* its status is kept until it is released */
} Stage;

typedef struct Process {
    Stage stage;
    TaskId id;
    uint32_t number;
    ExecutorKind executor_kind;
    Attempt *attempt; /* NULL while there is no daemon */
    Instant started;
    const char *gpus[2];
    uint32_t gpu_share;
    uint64_t prefetch_group, sent; /* the latter counts the starts */
    bool frozen, terminated, killed;
    bool is_from_earlier_boot;
    Outcome outcome;
} Process;

/* A recurring task that was left due by a turn, and the id that its run would have got. */
typedef struct Overdue {
    TaskId series, next_id;
} Overdue;

typedef struct Sim {
    uint64_t seed, random, digest;
    uint64_t features; /* see sim_uses() */
    unsigned step;
    bool tracing;

    Instant now;
    Machine machine;
    Policy policy;
    QueueRules queues[2][N_QUEUES];
    unsigned n_draws; /* see rules_draw() */
    Core *core;
    Database db;

    Origin origins[MAX_TASKS];
    Model model, stored;
    LastRun last_runs[MAX_TASKS];
    VECTOR(Process *) processes;
    uint64_t n_sent, broken_group;
    bool was_prefetched[MAX_TASKS]; /* before the last core_advance() */
    bool was_victim[MAX_TASKS];     /* likewise */
    Overdue overdue;                /* after the last core_advance(); or zeroed */
    Waiter waiters[MAX_WAITERS];
    bool has_stray_charges; /* of an attempt that a later daemon never saw running */
    bool may_deadlock;      /* something has changed under a wait since it was let through */
} Sim;

/* How often things happened over all episodes, to show that the simulation reaches them. */
typedef struct Tally {
    uint64_t steps, starts, crashes, adoptions, refused_waits, heirs, recalls, archived, growths,
        outgrown, warm_calls, prefetched_calls, runs, downstream, borrowers,
        victims[PREEMPT_MODE_COUNT], reasons[REASON_COUNT];
} Tally;

extern Tally tally;

/* random.c */
uint32_t sim_below(Sim *sim, size_t bound);
static inline bool sim_one_in(Sim *sim, size_t n) {
    return sim_below(sim, n) == 0;
}
/* Whether this episode has the feature of that name. */
bool sim_uses(const Sim *sim, const char *feature);
/* Each gives NULL or nothing if there is none. */
Task *sim_pick_task(Sim *sim);
Attempt *sim_pick_caller(Sim *sim);
void sim_pick_ids(Sim *sim, Ids *ids);

/* episode.c */
/* Returns a digest of all that the core did. */
uint64_t sim_run_episode(uint64_t seed, bool tracing);
#define sim_trace(sim, ...) ((sim)->tracing ? sim_print((sim), __VA_ARGS__) : (void)0)
void sim_print(const Sim *sim, const char *format, ...) _printf_(2, 3);
void sim_trace_ids(const Sim *sim, const char *what, const Ids *ids);
_Noreturn void sim_fail(const Sim *sim, TaskId id, const char *broken);
#define EXPECT(sim, id, condition) ((condition) ? (void)0 : sim_fail((sim), (id), #condition))

/* submits.c */
void step_submit(Sim *sim);
void step_start_actor(Sim *sim);
void step_start_pool(Sim *sim);
void step_call_pool(Sim *sim);
void step_call_burst(Sim *sim);
void step_call(Sim *sim);
void step_apply(Sim *sim);
/* Adds some of the options that `set` takes, and notes in `needs` what they come to. */
void sim_random_limits(Sim *sim, Buffer *text, uint16_t *needs);

/* commands.c */
Cancel sim_random_cancel(Sim *sim);
void sim_cancel(Sim *sim, const Ids *ids, const Cancel *cancel);
void sim_clean(Sim *sim, const Ids *ids);
void step_cancel(Sim *sim);
void step_retry(Sim *sim);
void step_set(Sim *sim);
void step_pause(Sim *sim);
void step_signal(Sim *sim);
void step_keep(Sim *sim);
void step_clean(Sim *sim);
void step_evict(Sim *sim);
void step_fetch(Sim *sim);
void step_wait(Sim *sim);
void step_give_up_wait(Sim *sim);
void step_driver(Sim *sim);
void step_attach(Sim *sim);
void step_reset_worker(Sim *sim);
void step_drain(Sim *sim);
void step_configure(Sim *sim);
void step_halt(Sim *sim);

/* rules.c */
/* Puts new rules into sim->policy. */
void rules_draw(Sim *sim);
void rules_add_options(Sim *sim, Buffer *text);
void rules_let_go(Sim *sim);
void step_reload(Sim *sim);
void step_book(Sim *sim);
void step_drain_part(Sim *sim);
void rules_check_start(Sim *sim, const Attempt *attempt);
/* Before and after core_advance(). */
void rules_note_victims(Sim *sim);
void rules_check_victims(Sim *sim);
void audit_rules(Sim *sim);

/* memory.c */
void step_measure(Sim *sim);
void step_outside_memory(Sim *sim);
void audit_memory(Sim *sim);

/* world.c */
void world_start(Sim *sim, Attempt *attempt);
void world_control(Sim *sim, Attempt *attempt, unsigned effects);
void world_release(Sim *sim, Attempt *attempt);
/* Hands the processes to a new core. */
void world_adopt(Sim *sim);
/* The keeper has died, or the machine. */
void world_lose_all(Sim *sim);
/* Has a process do the next thing. Returns false for one that only waits. */
bool world_move(Sim *sim, Process *process);
void step_process(Sim *sim);

/* prefetch.c */
void keeper_take(Sim *sim, Process *process);
void keeper_pass_on(Sim *sim, const Process *ended);
void keeper_recall(Sim *sim);
void audit_prefetch(Sim *sim);
void step_streak(Sim *sim);

/* daemon.c */
void daemon_begin(Sim *sim);
void daemon_end(Sim *sim);
void daemon_pass_time(Sim *sim, usec_t time);
void step_turn(Sim *sim);
void step_failed_write(Sim *sim);
void step_crash(Sim *sim);
void step_reboot(Sim *sim);
void step_time(Sim *sim);
void step_clock_jump(Sim *sim);

/* archive.c */
void sim_archive(Sim *sim);
void sim_load(Sim *sim, const Ids *ids, unsigned links);
void step_load(Sim *sim);
/* Loads what a retry needs, and notes what is then in memory. It may then load all the rest, to
 * show that the retry does not touch it. */
void sim_load_to_retry(Sim *sim, const Ids *ids, Ids *loaded);
/* Loads what a clean needs, and checks that the rest would make no difference. */
void sim_load_to_clean(Sim *sim, const Ids *ids);
/* That each task is in memory, in the archive as the model knows it, or cleaned. */
void audit_archive(Sim *sim);

/* model.c */
/* Takes in the next task. */
void model_add(Sim *sim, const Origin *origin, const uint16_t *needs);
/* Before the core hears of it. */
void model_cancel(Sim *sim, const Ids *ids, const Cancel *cancel);
void model_copy(Model *to, const Model *from);
/* Takes in the tasks that the core has submitted by itself. */
void model_catch_up(Sim *sim);
typedef struct Subtree {
    bool is_open, has_failed;
} Subtree;
/* Both count the task itself. */
Subtree model_subtree(const Sim *sim, TaskId id);
void model_check(Sim *sim);
/* Right after core_advance(). */
void model_check_starts(Sim *sim);

/* recurrence.c */
/* Takes in the next task, which is a run of this one. */
void model_add_run(Sim *sim, const Task *series);
void audit_recurrence(Sim *sim, const Task *series);

/* accounts.c */
/* Before the core hears of the end. */
void model_charge(Sim *sim, const Process *process);
/* That the charges, stored or not, are those of the ends that the model has seen. */
void audit_accounts(Sim *sim);

/* audit.c */
void audit_counts(Sim *sim);
void audit_waiters(Sim *sim);
/* That a core which was just restored is the one that was just stored. */
void audit_restored(Sim *sim, const Core *restored);
