/* Decides what happens next: which task starts, which are pre-empted for one, or which frozen
 * victim resumes. It does none of that itself, and does no I/O.
 *
 * search.h gives the order of the tasks, backfill.h and hold-back.h say when a later one may go
 * first, and claimant.h which one pre-empts. A preemptible task goes beyond its owner's caps only
 * if no other can start. */
#pragma once

#include "daemon/sched/runqueue.h"
#include "daemon/sched/victims.h"

typedef enum DecisionKind {
    DECISION_NONE,
    DECISION_START,  /* the first ready task of `spec` */
    DECISION_CLAIM,  /* tell `victims` to yield, and keep the room for a task of `spec` */
    DECISION_RESUME, /* `suspended` */
} DecisionKind;

typedef struct Decision {
    DecisionKind kind;
    Spec *spec;
    GpuChoice gpus;
    bool borrows, takes_over;       /* for Attempt.is_borrower and Attempt.took_over */
    uint64_t backfilled, timed_for; /* for the attempt's members of those names */
    Attempts victims;               /* empty if those that are leaving make enough room */
    Attempt *suspended;
} Decision;

void decision_clear(Decision *decision);

/* `cpus_promised` says that a running task waits for more CPUs, and so comes first.
 *
 * Of the state, it changes only `reservation`, `nothing_fits` and `wants_gpu_check`. */
Decision sched_choose(Core *core, bool cpus_promised);

/* What becomes of a claim, which has been withdrawn: its task starts, it is made again with no new
 * victims, or it lapses. */
Decision sched_review_claim(Core *core, const Claim *claim);

/* While no task may start: whether a frozen victim resumes. */
Decision sched_choose_resume(Core *core);
