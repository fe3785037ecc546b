/* The attempts in the keeper's care, from their start until the daemon releases them. */
#pragma once

#include "keeper/spawn-threads.h"
#include "keeper/spawn.h"

typedef struct Ward {
    char name[KEEPER_NAME_SIZE];
    Spawn *spawn;          /* until it is born */
    uint64_t line;         /* or 0 */
    pid_t pid;             /* 0 if there never was one */
    int held[KEEPER_HELD]; /* or -1 */
    usec_t started_monotonic, started_at, ended_at;
    usec_t linger, linger_until; /* for what its main process leaves; the second is monotonic */

    bool standby, recalled;
    bool ended, empty;
    int status; /* as from wait() */
    uint64_t peak_memory;
    StartStep failed_step;
    int cause;
    char *subject;

    bool inherited; /* from an earlier connection, and not yet told of on this one */
    Link link, stage, lingering;
} Ward;

typedef struct Wards {
    ChildContext context;
    int tasks_fd, failures_fd;
    void *by_name, *by_pid; /* tsearch() trees; the second only of those that run */
    size_t n_unindexed;     /* those that run and are missing from it */
    Link all;
    size_t n;
    Ward *reaped;   /* and not yet concluded; or NULL */
    bool attended;  /* a daemon is connected, and deals with what a main process leaves behind */
    Link lingering; /* without a daemon: those that have left processes, which are yet to be killed
                     */

    /* A ward passes through these by its `stage`. Each has its oldest first. */
    Link standby; /* see prefetch.h */
    Link due;     /* for the next thread that is free */
    Link forking;
    Link fresh; /* only just started */
    Link news;  /* the daemon lacks their state */
    bool news_is_urgent;
    usec_t news_since; /* monotonic; while it is not urgent */

    size_t n_standby, most_standby; /* since the daemon last added one */
    usec_t line_moved_at;           /* monotonic */
    usec_t line_patience;
    uint64_t broken_line; /* the last that takes no more */
} Wards;

/* Takes the descriptor of the tasks' cgroup. */
int wards_init(Wards *wards, int tasks_fd);
void wards_clear(Wards *wards);

Ward *wards_find(const Wards *wards, const char *name);
void ward_move(Ward *ward, Link *stage);
void ward_make_news(Wards *wards, Ward *ward);

/* A start that fails makes a ward that has ended; an error means that not even that was possible.
 * A repeated start only makes news. */
int wards_start(Wards *wards, Message *start);
/* Makes the process of the first ward that is due. It may give up the crew's lock meanwhile. */
void wards_fork(Wards *wards, Crew *crew);
void wards_release(Wards *wards, const char *name);

/* Reads what children that could not run their command have said. */
void wards_read_failures(Wards *wards);
/* Returns whether a ward has ended. wards_conclude() then hands on its place and makes it news. */
bool wards_reap(Wards *wards);
void wards_conclude(Wards *wards);

/* With a new daemon, every ward is news. Those that have no process yet are forgotten, like a
 * message that was never read; those on standby as soon as their daemon has gone. */
void wards_attend(Wards *wards, bool attended);
/* Makes urgent news of what has waited long enough, and kills what has lingered long enough. */
void wards_ripen(Wards *wards);
/* When that, or line_expire(), is next needed; or USEC_INFINITY. Monotonic. */
usec_t wards_deadline(const Wards *wards);
