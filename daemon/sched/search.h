/* One search through the run queues for the first task, in order of rank, that passes a test.
 *
 * Tasks rank by their queue's priority, then by their owner's fair share, and then in the owner's
 * own order. A user whose booking is open goes before all others. */
#pragma once

#include "daemon/sched/bookings.h"
#include "daemon/sched/room.h"
#include "daemon/sched/runqueue.h"

#define BOOKING_PRIORITY (INT64_C(1) << 32) /* above any queue's */
#define MOST_HELD_BACK 16

/* What is free under a cap, but kept for an earlier task; see hold-back.h. */
typedef struct HeldBack {
    CapShortage shortage;
    const Spec *spec;
    usec_t until; /* monotonic: when that task should fit */
} HeldBack;

typedef struct Search {
    Core *core;
    Load load;       /* on BASIS_COMMITTED */
    Outlook outlook; /* of the bookings */
    /* A spec of the run queue whose needs are being tested. They have its owner, its queue and its
     * size class, and no higher priority. */
    const Spec *like;
    bool borrows; /* they are tested as borrowers */

    bool cpus_promised;       /* to a running task that asked for more */
    const Attempt *suspended; /* the frozen victim that is next to resume; or NULL */
    usec_t reserved_start;    /* when the reserved task should fit; 0 until it is worked out */
    HeldBack held_back[MOST_HELD_BACK];
    bool start_is_guessed; /* from a task of which no end is known */
    size_t n_held_back;

    const Cap *cap; /* for the finder of hold-back.c */
    /* For that of claimant.c: the load on BASIS_UNYIELDING, and the lowest priority of a queue that
     * has attempts which could yield. */
    const Load *unyielding;
    int64_t lowest_yielding;
} Search;

Search search_new(Core *core);
void search_clear(Search *search);

typedef struct Ranked {
    Spec *spec; /* NULL if none was found, which ranks last */
    int64_t priority;
    double share;
} Ranked;

Ranked rank_of(const Core *core, Spec *spec);
bool ranks_before(const Ranked *a, const Ranked *b);

typedef Spec *Finder(Search *search, const RunQueue *runqueue);

typedef struct Query {
    Finder *find;
    /* It finds no task that does not fit beside this load, or under the caps of its owner and their
     * groups on this basis. That rules most owners of a busy machine out at a glance. */
    const Load *load;
    Basis basis;
    Ranked bound; /* the answer, unless a task that ranks before it is found */
    /* Optional. Whether it finds nothing of the owner's in queues of this priority or lower. */
    bool (*is_too_low)(const Search *search, const Owner *owner, int32_t priority);
} Query;

Ranked search_best(Search *search, const Query *query);
Ranked search_best_of(Search *search, const Query *query, Owner *owner);
/* For a finder: the first spec of the run queue that passes a test, which is given the search. */
Spec *search_in(Search *search, const RunQueue *runqueue, NeedTest *test);
bool search_passes(Search *search, NeedTest *test, const Spec *spec);
/* Both of those also ask this, which does not follow from a need; see pressure.h. */
bool search_finds_memory(const Search *search, const Spec *spec);

/* What keeps a task from starting however much is free. */
bool spec_is_barred(const Spec *like, const Need *need);
/* Whether it is not barred, and a booking does not keep it from starting now beside a load. */
bool search_allows(const Search *search, const Load *load, const Need *need);
/* Whether a task under that cap would take some of it, and could still run when it is needed. */
bool takes_held_back(const Search *search, const HeldBack *held, const Grant *wanted,
                     const Need *need);
/* Whether it would take what is held back under a cap, or CPUs that a frozen victim is owed. */
bool search_keeps_back(const Search *search, const Need *need);
bool search_within_caps(const Search *search, const Need *need, Basis basis);
/* Whether the cap of its queue leaves nothing of something that all its tasks need. */
bool queue_is_full(const RunQueue *runqueue, Basis basis);
/* Whether the GPUs that the need could have beside a load are known to be free of outside
 * processes. If not, it asks for a check. */
bool search_gpus_are_clear(const Search *search, const Load *load, const Need *need);
bool gpu_check_is_stale(const Core *core);

NeedTest fits_now;
Finder first_that_fits;
