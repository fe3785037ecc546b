/* The attempts in the keeper's care, from their start until the daemon releases them. */
#pragma once

#include "daemon/keeper/spawn.h"

typedef struct Ward {
    char name[KEEPER_NAME_SIZE];
    pid_t pid;             /* 0 if there never was one */
    int pidfd;             /* only until the daemon is told of the start; or -1 */
    int held[KEEPER_HELD]; /* or -1 */
    usec_t started_monotonic, started_at, ended_at;

    bool ended;
    int status; /* as from wait() */
    uint64_t peak_memory;
    StartStep failed_step;
    int cause;
    char *subject;

    bool offer_held; /* this connection has not had `held` */
    Link link, news;
} Ward;

typedef struct Wards {
    SpawnContext context;
    int tasks_fd, failures_fd;
    void *by_name, *by_pid; /* tsearch() trees; the second only of those that run */
    size_t n_unindexed;     /* those that run and are missing from it */
    Link all;
    size_t n;
    Link news;  /* of those whose state the daemon lacks */
    Link fresh; /* of those that have only just started, by their `news`; oldest first */
    size_t n_pidfds;
    bool attended; /* a daemon is connected, and deals with what a main process leaves behind */
} Wards;

/* Takes the descriptor of the tasks' cgroup. */
int wards_init(Wards *wards, int tasks_fd);
void wards_clear(Wards *wards);

/* A start that fails makes a ward that has ended; an error means that not even that was possible.
 * A repeated start only makes news. */
int wards_start(Wards *wards, Message *start);
void wards_release(Wards *wards, const char *name);

/* Reads what children that could not run their command have said. */
void wards_read_failures(Wards *wards);
void wards_reap(Wards *wards);

/* With a new daemon, every ward is news. */
void wards_attend(Wards *wards, bool attended);
/* Makes news of the starts that have waited long enough. Returns the milliseconds until the next
 * one has, or -1. */
int wards_ripen(Wards *wards);
/* Describes the next ward that is news; false if there is none. */
bool wards_next_news(Wards *wards, Dict *state, Descriptors *descriptors);
