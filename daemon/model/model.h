/* What the scheduler knows: owners, batches, tasks and attempts.
 *
 * Other parts read these structures; only the core writes them, but for the members marked
 * otherwise. Times are Unix times unless they are marked monotonic. */
#pragma once

#include "base/clock.h"
#include "base/credentials.h"
#include "base/heap.h"
#include "base/list.h"
#include "base/units.h"
#include "daemon/model/ledger.h"
#include "daemon/model/profile.h"
#include "daemon/model/queue.h"
#include "protocol/state.h"
#include "protocol/sweep.h"

typedef struct Actor Actor;
typedef struct Attempt Attempt;
typedef struct Core Core;
typedef struct Edge Edge;
typedef struct RunQueueNode RunQueueNode;

typedef struct Instant {
    usec_t monotonic, realtime;
} Instant;

/* Of running attempts; see sched/pressure.h. */
typedef struct MemoryUse {
    uint64_t measured; /* what all of them need now */
    uint64_t pending;  /* what those without a reservation are expected to take on top of that */
} MemoryUse;

typedef struct Owner {
    uid_t uid;
    Amounts used;
    Cap cap;
    MemoryUse memory_use;
    Link profiles; /* of Profile */
    uint32_t n_profiles;
    VECTOR(Group *) groups; /* those of the settings that they are in */
    /* Thousandths. The settings give the first, which may be 0, and the last. */
    uint64_t own_weight, weight, default_weight;
    double past_share, rounded_past; /* see sched/share.h */
    char *suspension;   /* why their tasks may not start; or NULL. See core/suspension.h */
    bool is_locked_out; /* for that reason, only their running tasks may connect */
    uint64_t served_at; /* the number of the last start that was theirs */
    Ids last;           /* their last submit from outside a task */
    void *runqueues;    /* a tsearch() tree of RunQueue, by size class */
    Link active;        /* of RunQueue, with tasks that are ready; by their queues' priority */
    /* How many of those there are, and how many of them need each Resource. */
    uint32_t n_active, n_needing[RESOURCE_COUNTED];
    bool dirty;
    Link link; /* among those with tasks that are ready */

    Ledger ledger;
    bool is_over_disk_quota; /* so their tasks wait */
    /* For their rows in the store. The core adds what it has written, which is too much if a row
     * was replaced, and daemon/files sets it to what it has measured. */
    Debit stored;
    struct DiskAccount *disk_account;    /* for daemon/files; or NULL */
    uint64_t history_step, history_read; /* for daemon/history: when they last had their turn */
} Owner;

/* An environment, shared by the batches that have an equal one. */
typedef struct Environment {
    uint64_t id;
    size_t refs;
    bool stored;
    Buffer list;
    Debit memory; /* to the owner of the first batch that was charged for it */
} Environment;

typedef enum EdgeKind {
    EDGE_AFTER,
    EDGE_INPUT,
    EDGE_AFTER_ANY,
    EDGE_AFTER_FAIL,
    EDGE_AFTER_TREE,
    EDGE_WHEN, /* from a task that a Condition names */
    EDGE_AFTER_EACH,
    EDGE_INPUT_EACH,
    EDGE_KIND_COUNT,
} EdgeKind;

/* From a range of tasks in one batch to every task of a later batch, or element by element. */
struct Edge {
    EdgeKind kind;
    Batch *source, *target;
    IdRange range;
    /* Of range.first among the target's prerequisites of this kind; for EDGE_WHEN, of its condition
     * among the target's. */
    uint64_t position;
    Link link; /* on the one source task, or on the source batch */
};

/* A task's status as a prerequisite of others. */
typedef enum DependencyStatus {
    DEPENDENCY_PENDING,
    DEPENDENCY_DONE,
    DEPENDENCY_FAILED,
    DEPENDENCY_CANCELLED,
    DEPENDENCY_SKIPPED,
    DEPENDENCY_LEAVING, /* cancelled softly, and not yet gone */
    DEPENDENCY_STATUS_COUNT,
} DependencyStatus;

/* How many of a batch's prerequisites have each status, for --after, --input and
 * --after-tree, for --after-any, and for --after-fail. Elementwise edges are not counted. */
typedef struct DependencyCounts {
    uint32_t after[DEPENDENCY_STATUS_COUNT], any[DEPENDENCY_STATUS_COUNT],
        fail[DEPENDENCY_STATUS_COUNT];
} DependencyCounts;

typedef enum ConditionTest {
    CONDITION_STARTED,  /* each task runs or has ended */
    CONDITION_ENDED,    /* each has ended */
    CONDITION_DONE,     /* each is done */
    CONDITION_NOT_DONE, /* each has ended, and one is not done */
} ConditionTest;

/* From best to worst. */
typedef enum Verdict {
    VERDICT_MET,
    VERDICT_NOT_YET,
    VERDICT_NEVER,
} Verdict;

/* Of one condition, or of all that a batch has. */
typedef struct Prospect {
    Verdict verdict;
    usec_t not_before; /* with VERDICT_MET: when the delays after starts are over; or 0 */
} Prospect;

/* See core/conditions.h. */
typedef struct Condition {
    ConditionTest test;
    bool is_alternative; /* it is of "when-any" */
    usec_t delay, last_start;
    uint32_t n_in[DEPENDENCY_STATUS_COUNT], n_running; /* of the tasks that it names */
} Condition;

/* A process whose end cancels what it submitted. */
typedef struct Driver {
    uint64_t id;
    uid_t uid;
    Dict process; /* what identifies it; the core does not look inside */
    Ids tasks;
    bool may_have_temporary; /* some of them may have the option "temporary" */
    bool dirty, ended;
    Link link;
} Driver;

/* What the store's summary of an archived batch says beyond its counts. It lets most filters be
 * answered without reading the batch's tasks. */
typedef struct Summary {
    usec_t first_ended_at;
    unsigned reasons; /* a bit for each Reason that one of its tasks ended for */
    bool has_killed;  /* some task left processes that had to be killed */
} Summary;

/* One submit. */
struct Batch {
    TaskId first;
    uint32_t n_tasks;
    Task *tasks;
    Owner *owner;
    Credentials credentials;
    usec_t submitted_at;
    Environment *environment;
    VECTOR(Spec *) specs;
    void *spec_index; /* a tsearch() tree of the options of the first `n_indexed_specs` */
    uint32_t n_indexed_specs;

    /* The sweep, the edges and the rest of what is stored as it came. */
    Dict record;
    Sweep sweep;
    uint32_t *rows; /* each task's row, if keys left some rows out; else NULL */
    VECTOR(Edge) edges;
    DependencyCounts dependency_counts;
    VECTOR(Condition) conditions;
    Prospect prospect;           /* of those */
    TaskId broken_by;            /* a hint: the prerequisite last found to have failed */
    Link dependents;             /* of Edge, for those from more than one task */
    uint32_t n_referrers;        /* edges that start here, holds that cover it, and children */
    bool has_archived_referrers; /* perhaps: only the store knows for sure */

    TaskId parent; /* or 0 */
    uint32_t depth;
    bool detached, pure, temporary, keyed;
    bool labels_vary; /* its tasks may differ in name, group or queue */
    Link sibling;
    Batch *parent_batch; /* kept, so that a cancel gets here through cleaned tasks */

    /* See core/subtree.h. */
    bool is_open;            /* as its parent has counted it */
    uint32_t n_open_batches; /* the sum over its tasks */
    bool awaits_subtree;     /* it or one of its prerequisites, to any depth, has --after-tree */
    bool recurs;             /* see core/recurrence.h */

    Actor *actor;    /* whose workers its tasks are; NULL once that has stopped */
    bool is_pool;    /* its tasks are workers */
    bool foreground; /* runs on `stdio`, and so only while that is attached */
    bool attached;
    int stdio[3]; /* whoever attached them closes them */
    /* Likewise, or NULL: more descriptors, each under the number that the task gets it at. The one
     * under "tty" becomes its controlling terminal. */
    const Dict *extra_fds;

    uint32_t max_running, max_failures; /* 0 for no bound */
    uint32_t n_attempts;                /* live ones that are not prefetched */
    VECTOR(bool) slots;                 /* whether an attempt has slot N+1, for {%} */
    uint32_t n_in[STATE_COUNT];         /* without those that are forgotten */
    uint32_t n_forgotten, n_kept;
    uint32_t n_gone; /* results */
    usec_t ended_at; /* when its last task ended */

    /* See core/batch-quota.h. */
    Debit memory, descriptors, unstored;
    uint64_t spec_bytes, key_bytes, extra_bytes;
    bool has_own_dependents;

    bool has_joined; /* it is part of the core, and not being read by another thread */
    bool has_extras; /* some task has had a TaskExtra */
    bool staged;     /* its request may yet be refused */
    bool stored;
    bool notified;
    uint32_t n_stored_specs;
    /* A large batch is refreshed over several turns, and none of its tasks starts meanwhile. */
    bool is_under_review;
    uint32_t n_reviewed;
    uint32_t mark;
    Link dirty, review, droppable;
    Link link; /* among the unfinished or the finished */

    /* Once it has finished and nothing refers to it; see core/archive.h. */
    Link idle;
    usec_t archive_at;  /* monotonic */
    size_t cached_size; /* what it counts for in Idle.cached_size; or 0 */

    /* A copy that was read from the archive, and is not part of the core. It has no environment,
     * its edges have no `source`, and only the tasks that were asked for are filled in. If it was
     * made from the summary alone, `tasks` is NULL and its spec has only a name, a group and a
     * queue. */
    bool is_copy;
    Summary summary; /* of a copy */
};

typedef VECTOR(Batch *) Batches;

/* The numbers are stored, and there is room for eight: only append. */
typedef enum Limit {
    LIMIT_ON_CPU,
    LIMIT_ON_MEMORY,
    LIMIT_ON_PIDS,
    LIMIT_ON_GPU,
    LIMIT_ON_IO,
    LIMIT_ON_IO_WEIGHT,
    LIMIT_ON_GPU_MEMORY,
    LIMIT_ON_COUNT,
} Limit;

/* How a limit was held. The numbers are stored: only append. */
typedef enum Enforcement {
    ENFORCED_NONE,
    ENFORCED_CGROUP,
    ENFORCED_BPF,
    ENFORCED_AFFINITY,
    ENFORCED_SAMPLED,
    ENFORCED_ENV,
    ENFORCED_DRIVER,
    ENFORCED_DMEM,
    ENFORCED_COUNT,
} Enforcement;

typedef enum Pressure {
    PRESSURE_CPU,
    PRESSURE_MEMORY,
    PRESSURE_IO,
    PRESSURE_COUNT,
} Pressure;

/* What an attempt's whole tree has used. */
typedef struct Usage {
    usec_t cpu;
    uint64_t peak_memory;                  /* 0 if it could not be measured */
    uint64_t needed_memory;                /* the same without page cache, which can be dropped */
    uint32_t stalled_msec[PRESSURE_COUNT]; /* while some of its processes waited for each */
    uint8_t enforced[LIMIT_ON_COUNT];      /* an Enforcement each */
} Usage;

typedef struct Outcome {
    usec_t started_at, ended_at; /* 0 if it did not */
    Usage usage;
    int16_t exit_code; /* or -1 */
    uint8_t signal;    /* or 0 */
    uint8_t reason;    /* a Reason */
    /* If the task got another spec after this run: 1 + the number of the one that it ran with. */
    uint32_t former_spec;
} Outcome;

/* What a task that is done left in $CGSCHED_RESULT. A task without one has an empty result. */
typedef struct Result {
    uint64_t size, checksum;
    Buffer bytes; /* the whole of it, if `embedded`; otherwise it is a file */
    bool embedded;
    bool gone;
    usec_t used_at;
    uint64_t stamp; /* set by daemon/files: the file's metadata when last verified */
    Task *task;
    Link link; /* least recently used first */
} Result;

/* The members that few tasks need, kept apart so that a Task stays small. */
typedef struct TaskExtra {
    Link dependents; /* of Edge */
    Link children;   /* of Batch */
    Link waiters;    /* of Waiter */
    Dict detail;     /* keys for its record: "message", "gpus", "history", the executor's own */
    Result *result;
    uint64_t charged; /* its part of Batch.extra_bytes */
    Ids last;         /* its last submit */
    usec_t retry_at;  /* monotonic; while it backs off */
    HeapNode retry_node;
    /* See core/subtree.h. Children before `first_child` are of earlier attempts. */
    uint32_t n_open_batches, n_failed_children;
    TaskId first_child;
    usec_t last_run_at; /* if it recurs: when it last submitted a run */
    Task *task;
} TaskExtra;

struct Task {
    Spec *spec;
    Attempt *attempt; /* while it has a live one */
    TaskExtra *extra;
    Link link; /* on its spec's list of ready or early tasks */
    Outcome outcome;
    usec_t ready_at;     /* since when it could start; see core/accounting.h */
    TaskId cause;        /* the task whose end ended this one; or 0 */
    uint32_t n_attempts; /* ever begun */
    uint32_t mark;
    uint16_t n_failures;   /* attempts that count against its retries */
    uint8_t state;         /* a State */
    uint8_t told;          /* the DependencyStatus that its dependents have counted */
    uint8_t cause_status;  /* the DependencyStatus that `cause` had when this one ended */
    uint8_t subtree_told;  /* as `told`, for --after-tree */
    bool told_running : 1; /* whether its dependents have counted it as running */
    bool held : 1;
    bool kept : 1;
    bool forgotten : 1; /* cleaned away; only edges still see it */
    bool dormant : 1;   /* a worker that is not needed now */
    bool dirty : 1, unsettled : 1, restored : 1;
};

/* How far the ending of an attempt has gone. It only ever rises. The numbers are stored. */
typedef enum Stop {
    STOP_NONE,
    STOP_SOFT,
    STOP_TERMINATE,
    STOP_KILL,
} Stop;

/* What an executor is asked to do to an attempt. Each means "make the processes match this
 * attempt's members", so doing one twice is harmless. */
typedef enum Effect {
    EFFECT_START = 1 << 0,
    EFFECT_ADOPT = 1 << 1,     /* it was restored from the store: find its processes */
    EFFECT_LIMIT = 1 << 2,     /* its spec, its `cpus` or a soft stop changed its limits */
    EFFECT_FREEZE = 1 << 3,    /* `paused` changed */
    EFFECT_SIGNAL = 1 << 4,    /* send `signals`, `main_signals` and `step_signals` */
    EFFECT_TERMINATE = 1 << 5, /* SIGTERM to its tree, which is thawed */
    EFFECT_KILL = 1 << 6,
    EFFECT_RELEASE = 1 << 7, /* its end is stored; it is freed next */
    EFFECT_PROCEED = 1 << 8, /* it was prefetched: start it, unless it has started */
    EFFECT_RECALL = 1 << 9,  /* it was prefetched: give it back, unless it has started */
} Effect;

/* Those that are carried out even while nothing can be stored. */
#define EFFECTS_URGENT                                                                             \
    (EFFECT_FREEZE | EFFECT_SIGNAL | EFFECT_TERMINATE | EFFECT_KILL | EFFECT_RECALL)

/* A time during which an attempt's allocation did not change. */
typedef struct Segment {
    usec_t since;                    /* 0 for the attempt's start */
    uint64_t held[RESOURCE_COUNTED]; /* by Resource */
} Segment;

/* What an attempt has held and has not been charged for yet; see core/accounting.h. */
typedef struct Meter {
    bool is_set;
    Segment previous, current; /* the first is empty until the allocation changes */
    Usage measured;            /* for the last report of usage; not stored */
    bool has_gpu_time;
    usec_t gpu_time; /* for which it has kept GPUs busy, summed over them; not stored */
} Meter;

/* One run of a task. */
struct Attempt {
    Task *task; /* NULL once it has ended */
    TaskId id;
    uint32_t number; /* from 1 */
    uint32_t slot;   /* for {%}: unique among its batch's attempts, from 1; 0 if it has no use */
    uid_t uid;
    ExecutorKind executor_kind;

    Amounts allocated; /* from the pool, at present */
    Meter meter;
    uint64_t cpus; /* what it holds when it is not blocked */
    bool cpus_capped;
    bool is_borrower; /* it started beyond its owner's caps, and does not count against them */
    uint64_t gpu_mask;
    uint32_t gpu_share; /* thousandths of each GPU in the mask */
    uint64_t gpu_peak;  /* see core/gpu-growth.h, as for the next two */
    Evidence gpu_evidence;
    bool has_outgrown_gpu;
    bool held_indefinitely; /* paused, blocked or a worker: no reservation waits for its end
                             */
    uint64_t backfilled;    /* the reservation that it started ahead of; or 0 */
    uint64_t timed_for;     /* the reservation that its time limit let it start before; or 0 */
    TaskId worker_id;       /* a restored call's, until `partner` can be found */
    Attempt *partner;       /* a call's worker, or a worker's call */
    /* See core/call-prefetch.h. */
    Link prefetched_calls;   /* of a worker: those behind its `partner` */
    Attempt *prefetched_to;  /* of such a call: the worker */
    TaskId prefetched_to_id; /* a restored call's, until that can be found */
    bool is_prefetched_call; /* it is one, or was before it became the worker's `partner` */
    uint32_t n_brief_calls;  /* that a worker has answered in a row; not stored */
    Link worker_link;        /* in Core.pool_workers, or in a worker's `prefetched_calls` */
    usec_t idle_since;       /* of a worker: when its last call ended (monotonic) */

    uint64_t prefetch_group; /* the number of the group that it is in; or 0 */
    Link prefetch_link;
    bool prefetched;
    bool provisional; /* prefetched, and not known to run: abandoned if it never began */

    bool running; /* the executor has reported its start */
    bool exited;  /* see core_attempt_exited() */
    Instant started;
    uint64_t needed_memory; /* at its last sample; see core_attempt_measured() */
    bool paused;
    usec_t paused_since, paused_for; /* monotonic */
    uint32_t n_waits;                /* that block it */
    Link waits;                      /* of Waiter */
    uint64_t signals;                /* for its whole tree: bit N-1 for signal N */
    uint64_t main_signals;           /* the same, for its main process alone */
    uint64_t step_signals;           /* and for its steps */

    /* See core/growth.h. */
    Profile *profile; /* NULL unless it runs here */
    uint64_t memory;  /* what it reserves */
    Evidence evidence;
    uint64_t steady_memory; /* what it has needed since this monotonic time, or little more: */
    usec_t steady_since;
    bool has_outgrown; /* so it is being requeued */

    /* See core/preempt.h. */
    PreemptMode preempt_mode;
    bool took_over;       /* it displaced a task of its owner's that was not preemptible */
    PreemptMode yielding; /* how it has been told to yield, if it has not yet */
    TaskId victim_of;     /* 0 if it yields to a booking */
    usec_t yield_at;      /* monotonic */
    bool suspended;       /* frozen as a victim; `paused` is set too */
    PreemptMode leaving;  /* as it counts in Core.leaving: whole, only its CPUs, or not at all */
    usec_t warned_of;     /* the time limit that its --signal was sent for; or 0 */
    usec_t excused_for;   /* the part of `paused_for` that was not its owner's choice */
    bool pause_is_excused;

    Stop stop;
    Reason stop_reason;
    TaskId stop_cause;
    char *stop_message; /* or NULL */
    bool released;      /* by a soft cancel: its CPUs are given back and its dependents answered */
    bool requeue;       /* it runs again once it is gone */
    bool unneeded;      /* it is a worker that was stopped while idle, and so ends as done */
    bool deferred;      /* its stop waits for core_attempt_proceed() */
    bool stuck;         /* its processes outlived every SIGKILL */
    usec_t grace;
    usec_t step_at; /* monotonic: when its stop goes a step further */
    unsigned n_kills;

    usec_t deadline; /* monotonic */
    HeapNode timer_node;
    unsigned effects;
    Link effect_link, link;

    /* The rest are for the parts that run it. */
    bool start_sent; /* its process is being made or exists, so a signal would reach it */
    Dict handle;     /* stored with it, to find it again; see core_attempt_touch() */
    void *run, *executor_data;
};

/* How an attempt ended, as its executor reports it. */
typedef struct Ending {
    Outcome outcome;       /* the core fills in times that are 0 */
    const char *message;   /* where the reason alone does not say enough; or NULL */
    const Dict *detail;    /* more keys for the task's record; or NULL */
    const Result *result;  /* or NULL */
    bool passed_own_limit; /* for REASON_OOM: not that of its owner or the pool */
    bool passed_gpu_limit;
    bool may_have_lacked_gpu_memory; /* a limit or a neighbour could have made an allocation fail */
    bool is_up_to_date;              /* a success for which the command did not have to run */
} Ending;

/* A put does not wait, as its client does. It fails if its file does not fit. */
static inline bool owner_waits_for_disk(const Owner *owner, const Need *need) {
    return owner->is_over_disk_quota && need->executor_kind != EXECUTOR_STORED;
}

static inline Batch *task_batch(const Task *task) {
    return task->spec->batch;
}

static inline TaskId task_id(const Task *task) {
    return task_batch(task)->first + (TaskId)(task - task_batch(task)->tasks);
}

/* Its row of the sweep. */
static inline uint64_t task_row(const Task *task) {
    const Batch *batch = task_batch(task);
    uint64_t offset = (uint64_t)(task - batch->tasks);
    return batch->rows ? batch->rows[offset] : offset;
}

static inline bool task_has_ended(const Task *task) {
    return state_has_ended(task->state);
}

static inline Result *task_result(const Task *task) {
    return task->extra ? task->extra->result : NULL;
}

static inline bool attempt_is_recalled(const Attempt *attempt) {
    return attempt->provisional && attempt->prefetch_group == 0;
}

static inline TaskId batch_last(const Batch *batch) {
    return batch->first + batch->n_tasks - 1;
}

static inline IdRange batch_range(const Batch *batch) {
    return (IdRange){batch->first, batch_last(batch)};
}

static inline bool batch_is_forgotten(const Batch *batch) {
    return batch->n_forgotten == batch->n_tasks;
}

static inline uint32_t batch_n_unfinished(const Batch *batch) {
    return batch->n_tasks - batch->n_forgotten - batch->n_in[STATE_DONE] -
           batch->n_in[STATE_FAILED] - batch->n_in[STATE_CANCELLED];
}

#define BATCH_FOREACH(task, batch)                                                                 \
    for (Task *task = (batch)->tasks; task < (batch)->tasks + (batch)->n_tasks; task++)
