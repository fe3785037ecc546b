/* The scheduler as a state machine. It makes no system call and reads no clock.
 *
 * Its user drives it in turns:
 *
 *     core_set_time(), then any events and requests
 *     core_advance()       fires timers and starts what fits
 *     write what is dirty, then core_stored()
 *     carry out core_next_effect(), answer the woken waiters, read the news
 *     sleep until core_next_deadline()
 *
 * So nothing is acted on before it is written, and the same events always give the same result. */
#pragma once

#include "daemon/sched/pool.h"

typedef struct Policy {
    uint64_t default_memory;
    usec_t default_time, default_grace;
    usec_t kill_delay; /* how long a cancel waits for core_attempt_proceed(); 0 for not at all */
    uint64_t remote_slots; /* attempts that may be at EXECUTOR_REMOTE at once */
    bool reports_cancels;
    usec_t brief; /* tasks that take no longer than this may form a line */

    /* Optional. Fills in a new owner's `cap` and `max_unfinished`. */
    void (*configure_owner)(void *userdata, Owner *owner);
    /* Optional. Refuses options that cannot be honoured at a place. */
    int (*check)(void *userdata, ExecutorKind executor_kind, const Dict *options, Error *error);
    /* Optional. Whether the executor can keep the spec's tasks on standby. */
    bool (*can_prefetch)(void *userdata, const Spec *spec);
    void *userdata;
} Policy;

/* Who asks. */
typedef struct Caller {
    Credentials credentials;
    bool is_admin;
    Attempt *attempt; /* that the calling process belongs to; or NULL */
} Caller;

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
    Amounts ahead; /* drawn by the attempts that started ahead of it */
} Reservation;

/* See prefetch.h. */
typedef struct PrefetchGroup {
    Spec *spec; /* NULL while it has no member */
    uint64_t number;
    Link members, prefetched; /* of Attempt */
    size_t n_members, n_prefetched;
    uint64_t backfilled; /* for the next member */
} PrefetchGroup;

/* What has changed since core_stored(). */
typedef struct Dirty {
    Ids tasks;
    Link batches;
    VECTOR(IdRange) dropped_batches;
    VECTOR(uint64_t) dropped_environments;
    VECTOR(Owner *) owners;
    bool drivers;
    bool settings; /* next_id, next_driver, drained, halting, overrides */
    uint64_t idempotency_log_from;
} Dirty;

/* Consequences that core_settle() has yet to follow up, queued so that nothing recurses. */
typedef struct Unsettled {
    Link batches; /* whose gate changed */
    Tasks tasks;
    Tasks parents;            /* whose children are to be cancelled */
    Tasks failures;           /* that took their batch to its limit of failures */
    VECTOR(Batch *) finished; /* that have a command to notify */
} Unsettled;

struct Core {
    Instant now;
    Machine machine;
    Policy policy;

    TaskId next_id;
    uint64_t next_environment, next_driver;
    bool drained, halting;
    Dict overrides; /* of the pool's size; kept for its user */
    /* Set by its user, for core_explain(): a fault outside the core that holds starts up; or NULL.
     */
    const char *obstacle;

    VECTOR(Batch *) batches;   /* by id */
    Link unfinished, finished; /* of Batch, in the order in which they became so */
    Link droppable;
    size_t n_staged; /* the last of `batches` */
    uint64_t n_in[STATE_COUNT];
    void *owners, *environments, *keys; /* tsearch() trees */
    Link drivers, actors;
    struct IdempotencyLog *idempotency_log;

    Link contenders;   /* of Owner */
    bool nothing_fits; /* until something is queued or given back, or the machine changes */
    Link attempts;
    Load load, held_indefinitely;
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

    /* What a turn gives. Whoever reads the last four empties them. */
    Dirty dirty;
    Link effects; /* of Attempt */
    Link woken;   /* of Waiter */
    Ids events[EVENT_KIND_COUNT];
    CancelTable cancels; /* if Policy.reports_cancels */
    VECTOR(Garbage) garbage;
};

Core *core_new(const Machine *machine, const Policy *policy, Instant now);
/* Every wait must have been ended. */
void core_free(Core *core);
DEFINE_CLEANUP(Core *, core_free)

void core_set_time(Core *core, Instant now);
void core_advance(Core *core);
/* When core_advance() next has something to do, on each clock; or USEC_INFINITY. */
Instant core_next_deadline(const Core *core);

bool core_is_dirty(const Core *core);
void core_stored(Core *core);

/* Takes the next attempt that has effects, and those of them that are in `mask`. After
 * EFFECT_RELEASE the caller frees it with attempt_free(). */
Attempt *core_next_effect(Core *core, unsigned mask, unsigned *ret_effects);

/* Follows up what an operation set off. Every public operation ends with it. */
void core_settle(Core *core);

/* These find forgotten tasks too, as long as their batch is held. */
size_t core_batch_position(const Core *core, TaskId id); /* of the first that ends at or after id */
Task *core_find(const Core *core, TaskId id);
Owner *core_owner(Core *core, uid_t uid);
uint64_t core_n_unfinished(const Core *core);

void core_set_drained(Core *core, bool drained);
void core_set_capacity(Core *core, const Machine *machine, const Dict *overrides);
void core_set_foreign_gpus(Core *core, uint64_t mask);

/* A value that no task's or batch's `mark` has. */
static inline uint32_t core_new_mark(Core *core) {
    return ++core->mark;
}

/* Steps through the parts of some ids that lie in one batch each. Start from a zeroed one. */
typedef struct Span {
    Batch *batch;
    IdRange range;
    size_t index;
} Span;

bool core_next_span(const Core *core, const Ids *ids, Span *span);

static inline Task *batch_task(const Batch *batch, TaskId id) {
    return &batch->tasks[id - batch->first];
}

#define SPAN_FOREACH(span, core, ids) for (Span span = {0}; core_next_span((core), (ids), &span);)

/* Two nested loops, so `break` leaves only the current span. */
#define TASK_FOREACH(task, core, ids)                                                              \
    SPAN_FOREACH (task##_span, core, ids)                                                          \
        for (Task *task = batch_task(task##_span.batch, task##_span.range.first);                  \
             task <= batch_task(task##_span.batch, task##_span.range.last); task++)
