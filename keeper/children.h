/* The attempts in the keeper's care, from their start until the daemon releases them. */
#pragma once

#include "keeper/spawn-threads.h"
#include "keeper/spawn.h"

typedef struct Child {
    char name[KEEPER_NAME_SIZE];
    Spawn *spawn;            /* until it is born */
    uint64_t prefetch_group; /* or 0 */
    pid_t pid;               /* 0 if there never was one */
    int held[KEEPER_HELD];   /* or -1 */
    usec_t started_monotonic, started_at, ended_at;
    usec_t linger, linger_until; /* for what its main process leaves; the second is monotonic */

    bool prefetched, recalled;
    bool ended, empty;
    int status; /* as from wait() */
    uint64_t peak_memory;
    StartStep failed_step;
    int cause;
    char *subject;

    bool inherited; /* from an earlier connection, and not yet told of on this one */
    Link link, stage, lingering;
} Child;

typedef struct Children {
    SetupContext context;
    int tasks_fd, failures_fd;
    void *by_name, *by_pid; /* tsearch() trees; the second only of those that run */
    size_t n_unindexed;     /* those that run and are missing from it */
    Link all;
    size_t n;
    Child *reaped;  /* and not yet concluded; or NULL */
    bool connected; /* a daemon is connected, and deals with what a main process leaves behind */
    Link lingering; /* without a daemon: those that have left processes, which are yet to be killed
                     */

    /* A ward passes through these by its `stage`. Each has its oldest first. */
    Link prefetched; /* see prefetch.h */
    Link due;        /* for the next thread that is free */
    Link forking;
    Link fresh;  /* only just started */
    Link events; /* the daemon lacks their state */
    bool events_are_urgent;
    usec_t events_since; /* monotonic; while it is not urgent */

    size_t n_prefetched, most_prefetched; /* since the daemon last added one */
    usec_t prefetch_moved_at;             /* monotonic */
    usec_t prefetch_patience;
    uint64_t broken_group; /* the last that takes no more */
} Children;

/* Takes the descriptor of the tasks' cgroup. */
int children_init(Children *children, int tasks_fd);
void children_clear(Children *children);

Child *children_find(const Children *children, const char *name);
void child_move(Child *child, Link *stage);
void child_queue_event(Children *children, Child *child);

/* A start that fails makes a ward that has ended; an error means that not even that was possible.
 * A repeated start only makes news. */
int children_start(Children *children, Message *start);
/* Makes the process of the first ward that is due. It may give up the crew's lock meanwhile. */
void children_fork(Children *children, SpawnThreads *threads);
void children_release(Children *children, const char *name);

/* Reads what children that could not run their command have said. */
void children_read_failures(Children *children);
/* Returns whether a ward has ended. children_conclude() then hands on its place and makes it news.
 */
bool children_reap(Children *children);
void children_conclude(Children *children);

/* With a new daemon, every ward is news. Those that have no process yet are forgotten, like a
 * message that was never read; those on standby as soon as their daemon has gone. */
void children_set_connected(Children *children, bool connected);
/* Makes urgent news of what has waited long enough, and kills what has lingered long enough. */
void children_handle_timers(Children *children);
/* When that, or prefetch_expire(), is next needed; or USEC_INFINITY. Monotonic. */
usec_t children_deadline(const Children *children);
