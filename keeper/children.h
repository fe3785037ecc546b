/* All the keeper's children: starts and reaps them, and keeps each until the daemon releases it. */
#pragma once

#include "keeper/events.h"
#include "keeper/prefetch.h"

typedef struct Children {
    SetupContext context;
    Proctrack proctrack;
    int failures_fd;
    int exits_fd;           /* where subreapers report the exits of main processes */
    bool has_exits;         /* there may be a report to read there */
    void *by_name, *by_pid; /* tsearch() trees; the second only of those that run */
    size_t n_unindexed;     /* those that run but are missing from by_pid */
    Link all;
    size_t n;
    Child *reaped;  /* between children_reap() and children_conclude(); or NULL */
    bool connected; /* a daemon is connected, and deals with leftover processes */
    /* Without a daemon: the children whose leftover processes are yet to be killed. */
    Link lingering;

    /* A child's `stage` passes through these lists in order. Each has its oldest first. */
    Prefetch prefetch; /* only if its start is prefetched */
    Link due;          /* to be forked by the next thread that is free */
    Link forking;      /* its pid is not known yet */
    Link fresh;        /* started so lately that the daemon is not told yet */
    Events events;
} Children;

/* Takes the descriptor of the folder that holds the trees. */
int children_init(Children *children, const ProctrackOps *ops, int trees_fd);
void children_clear(Children *children);

Child *children_find(const Children *children, const char *name);

/* Handles a start message. A start that fails makes a child that has ended; an error means that
 * not even that was possible. A repeated start only queues an event with the child's state. */
int children_start(Children *children, Message *start);
/* Forks the first child that is due. It may give up the threads' lock meanwhile. */
void children_fork(Children *children, SpawnThreads *threads);
/* Handles an exec message; see exec.h. */
int children_exec(Children *children, Message *message);
void children_release(Children *children, const char *name);

/* Reads the reports of children that could not run their command. */
void children_read_failures(Children *children);
/* Reaps one child, and returns whether there was one. children_conclude() must follow. */
bool children_reap(Children *children);
/* Starts the next prefetched task in the reaped child's slot, and queues its exit event. */
void children_conclude(Children *children);

/* Queues an event for every child, as the next daemon knows none of them. Prefetched starts are
 * forgotten as soon as their daemon has gone. Other children that have no process yet are
 * forgotten when a daemon connects, as if their start had never been read. */
void children_set_connected(Children *children, bool connected);
/* Sends the events that have waited long enough, kills leftover processes whose linger time is
 * over, and recalls prefetched starts that have timed out. */
void children_handle_timers(Children *children);
/* When children_handle_timers() is next needed; or USEC_INFINITY. Monotonic. */
usec_t children_deadline(const Children *children);
