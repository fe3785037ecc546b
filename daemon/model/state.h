/* The whole of the scheduler's state, as one structure. daemon/core changes it, daemon/sched
 * decides from it, and the rest of the daemon reads it. */
#pragma once

#include "daemon/model/charges.h"
#include "daemon/model/model.h"

typedef struct Gpu {
    const char *uuid;
    uint64_t memory; /* 0 if unknown */
    bool foreign;    /* a process outside the scheduler uses it */
    bool drained;
    bool exclusive;           /* it takes one process, so a share takes all of it */
    const char *name, *model; /* to choose it by; either may be NULL */
    const uint8_t *distances; /* to each GPU; or NULL if they are all alike */
} Gpu;

/* Its strings belong to whoever described it. */
typedef struct Machine {
    Amounts total;
    Gpu gpus[LIMIT_GPUS];
    size_t n_gpus;
    const char *gpu_fault; /* why some are missing, with the remedy on a second line; or NULL */
    const char *counted[LIMIT_COUNTED + 1]; /* the names of counted resources, then NULL */
} Machine;

/* The whole machine's memory, which other programs use too. All 0 until it has been read. */
typedef struct MachineMemory {
    uint64_t total, available;
    unsigned stalled_percent; /* of the last ten seconds, in which some process waited for memory */
} MachineMemory;

/* What some attempts hold between them. */
typedef struct Load {
    Amounts amounts;
    uint32_t gpus[LIMIT_GPUS];
} Load;

typedef struct GpuChoice {
    uint64_t mask;
    uint32_t share;
} GpuChoice;

/* Its strings and arrays belong to whoever made it. */
typedef struct Policy {
    Rules rules;
    bool has_admin_group;
    gid_t admin_group;
    uint64_t default_memory;
    bool default_memory_is_auto; /* `default_memory` is then the most, or 0 */
    usec_t default_time, default_grace;
    usec_t kill_delay; /* how long a cancel waits for core_attempt_proceed(); 0 for not at all */
    uint64_t remote_slots; /* attempts that may be at EXECUTOR_REMOTE at once */
    bool reports_cancels;
    usec_t brief; /* tasks that take no longer than this may be prefetched */

    uint64_t history_cache; /* bytes for batches that have finished; see core/archive.h */

    /* Optional. Fills in an owner's limits and weights; see owner_set_limits(). */
    void (*configure_owner)(void *userdata, Owner *owner);
    /* Optional. Refuses options that the spec's executor cannot honour. */
    int (*check)(void *userdata, const Spec *spec, Error *error);
    /* Optional. Whether the executor can prefetch the spec's tasks. */
    bool (*can_prefetch)(void *userdata, const Spec *spec);
    /* Optional. Microseconds by which a zone, or with NULL the machine's, is ahead of UTC. */
    int64_t (*utc_offset)(const char *zone, usec_t time);
    void *userdata;
} Policy;

static inline bool policy_is_admin(const Policy *policy, const Credentials *user) {
    return !policy->rules.shared || user->uid == 0 ||
           (policy->has_admin_group && credentials_have_group(user, policy->admin_group));
}

/* Who asks. */
typedef struct Caller {
    Credentials credentials;
    bool is_admin;
    Attempt *attempt; /* that the calling process belongs to; or NULL */
} Caller;

/* Whether the reader may see what the batch's tasks have printed or found. NULL stands for the
 * daemon. */
static inline bool batch_is_open_to(const Batch *batch, const Caller *reader) {
    return !reader || reader->is_admin || reader->credentials.uid == batch->owner->uid;
}

typedef enum EventKind {
    EVENT_CHANGED,
    EVENT_ENDED,
    EVENT_SEALED,
    EVENT_RESTARTED, /* workers */
    EVENT_KIND_COUNT,
} EventKind;

typedef struct CancelRow {
    IdRange range;
    State was;
} CancelRow;

typedef VECTOR(CancelRow) CancelTable;
typedef VECTOR(Task *) Tasks;

/* Files that nothing refers to any more, once this turn is stored. */
typedef struct Garbage {
    TaskId id;
    uid_t uid;
    uint32_t n_logs; /* the logs of attempts 1 to this */
    uint32_t result; /* the attempt whose result it is; or 0 */
} Garbage;

/* Resources that are held back for the task that is next but does not fit yet. */
typedef struct Reservation {
    Spec *spec; /* or NULL */
    uint64_t number;
    Amounts ahead; /* allocated to the attempts that were backfilled ahead of it */
} Reservation;

/* The room that victims are leaving, promised to one ready task of a spec. */
typedef struct Claim {
    Spec *spec;
    GpuChoice gpus;
    bool takes_over; /* for Attempt.took_over */
} Claim;

#define NO_USER ((uid_t)-1)

/* A part of the machine that is kept for one user, or for nobody, between two Unix times. */
typedef struct Booking {
    uint64_t id;
    usec_t from, until, made_at;
    uint64_t amounts[RESOURCE_COUNTED]; /* all 0 for the whole machine */
    uid_t uid, made_by;
    char *reason; /* or NULL */
    bool is_open; /* the core has seen its window begin */
} Booking;

/* It is kept by UUID, and outlasts a time when the card is missing. */
typedef struct DrainedGpu {
    char *uuid;
    char *reason; /* may be empty */
} DrainedGpu;

/* See prefetch.h. */
typedef struct PrefetchGroup {
    Spec *spec; /* NULL while it has no member */
    uint64_t number;
    Link members, prefetched; /* of Attempt */
    size_t n_members, n_prefetched;
    uint64_t backfilled; /* for the next member */
} PrefetchGroup;

/* Totals of the batches that are archived: in the store, and not in memory. */
typedef struct Archive {
    uint64_t n_batches, n_keyed; /* without those whose tasks are all forgotten */
    uint64_t n_in[STATE_COUNT];
    uint64_t result_bytes;
    /* Bounds, which may be wider than the truth. Each is 0 if there is nothing to bound. */
    usec_t oldest_end, newest_end; /* of a batch */
    usec_t oldest_use;             /* of a result that could be evicted */
} Archive;

/* The batches that have finished and that nothing in memory refers to, oldest first. */
typedef struct Idle {
    Link cached;  /* they stay until newer ones push them out */
    Link leaving; /* they are archived at their `archive_at` */
    size_t cached_size;
} Idle;

/* What has changed since core_stored(). */
typedef struct Dirty {
    Ids tasks;
    Link batches;
    Ids dropped_batches;
    Ids unarchived; /* batches that came back into memory */
    bool archive;   /* its totals */
    VECTOR(uint64_t) dropped_environments;
    VECTOR(Owner *) owners;
    bool drivers;
    bool settings;   /* next_id, next_driver, drained, halting, and see core/controls.h */
    Charges charges; /* to be added to those in the store */
    Link profiles;   /* stored only if they are due */
    bool profiles_are_due;
    VECTOR(uint64_t) dropped_profiles;
} Dirty;

/* Consequences that core_settle() has yet to follow up, queued so that nothing recurses. */
typedef struct Unsettled {
    Link batches;       /* whose dependency counts changed */
    Link later;         /* of Batch: large ones, whose next tasks are refreshed in the next turn */
    uint64_t n_put_off; /* how often core_settle() has begun on such a batch */
    Tasks tasks;
    Tasks parents;    /* whose children are to be cancelled */
    Tasks failures;   /* that took their batch to its limit of failures */
    Batches finished; /* that have a command to notify */
} Unsettled;

/* The keys by which Core.finished and Core.results are sorted. */
#define BATCH_END_OFFSET LIST_KEY_OFFSET(Batch, link, ended_at)
#define RESULT_USE_OFFSET LIST_KEY_OFFSET(Result, link, used_at)

struct Core {
    Instant now;
    bool clock_went_back; /* the wall clock, since the last core_advance() */
    Machine machine;
    Policy policy;

    TaskId next_id;
    uint64_t next_environment, next_driver;
    bool drained, halting;
    char *drain_reason; /* or NULL */
    VECTOR(DrainedGpu) drained_gpus;
    VECTOR(Booking) bookings; /* by `from` */
    uint64_t last_booking;    /* the highest id so far */
    Dict overrides; /* the pool sizes that `cgsched start` set; the core only stores them */
    /* Set by the daemon, for core_explain(): a fault outside the core that holds starts up; or
     * NULL.
     */
    const char *obstacle;

    Batches batches;           /* by id; those that are not archived */
    Link unfinished, finished; /* of Batch, in the order in which they became so */
    Link droppable;
    Idle idle;
    Archive archive;
    bool archive_is_being_read; /* no batch may leave memory, or the reader would miss it */
    Link holds;                 /* of Hold */
    Link orphans;               /* of Batch: detached ones whose parent is not in memory */
    size_t n_forgotten_batches; /* those of `batches` whose tasks are all forgotten */
    Task *reserved_tasks;       /* see core_reserve_tasks() */
    uint64_t n_reserved_tasks;
    size_t n_staged;                    /* the last of `batches` */
    uint64_t n_in[STATE_COUNT];         /* like `result_bytes`, without what is archived */
    bool store_shrank;                  /* see core_take_store_shrank() */
    void *owners, *environments, *keys; /* tsearch() trees */
    Link drivers, actors;
    Link admitted_calls; /* of Spec: ready, and let past their worker pool's `max_running` */
    Link pool_workers;   /* of Attempt, in the order in which their last calls ended */
    struct IdempotencyLog *idempotency_log;

    VECTOR(Queue *) queues; /* the default one first */
    VECTOR(Group) groups;
    VECTOR(Owner *) all_owners;
    usec_t shares_stored_at; /* monotonic */
    bool shares_changed;     /* since then, by more than the passing of time */

    void *profiles;            /* a tsearch() tree */
    Link outdated_profiles;    /* that have outdated specs */
    usec_t profiles_stored_at; /* monotonic */
    MemoryUse memory_use;
    MachineMemory machine_memory;
    bool waits_for_memory; /* a task does; see sched/pressure.h */

    Link contenders;   /* of Owner */
    bool nothing_fits; /* until something is queued or given back, or the machine changes */
    Link attempts;
    Load load, held_indefinitely, leaving, yieldable, claimed; /* as in Use */
    VECTOR(Claim) claims;
    uint32_t n_preemptible, n_borrowers, n_suspended; /* attempts */
    uint32_t n_urgent, n_yielding; /* run queues of tasks with --preempt, or preemptible */
    uint64_t n_remote, n_starts;
    Reservation reservation;
    PrefetchGroup prefetch_group;
    usec_t gpus_checked_at; /* monotonic; 0 for never */
    bool wants_gpu_check;
    usec_t kill_landed_at; /* monotonic: when an attempt that was killed last ended; or 0 */

    Heap attempt_timers, retry_timers, begin_timers;
    Link waiting_for_any, waiting_for_cpus; /* of Waiter */
    Link results;                           /* those of pure tasks */
    uint64_t result_bytes;
    uint32_t mark;
    Unsettled unsettled;

    /* What a turn hands to the rest of the daemon. The store reads `dirty` and the runner
     * `effects`. The other four are taken with the functions of core/output.h. */
    Dirty dirty;
    Link effects; /* of Attempt */
    Link woken;   /* of Waiter */
    Ids events[EVENT_KIND_COUNT];
    CancelTable cancels; /* if Policy.reports_cancels */
    VECTOR(Garbage) garbage;
};
