/* Which scheduler a client talks to, and how its daemon is reached or started. */
#pragma once

#include "base/buffer.h"
#include "base/location.h"

typedef struct Scheduler {
    Location location;
    bool named; /* the caller gave its folder */
} Scheduler;

/* Takes the arguments of cgsched_open(). Clear the location after a failure too. */
int scheduler_find(Scheduler *scheduler, const char *folder, unsigned flags, Error *error);

/* Returns a socket to a daemon that can be trusted, or -ESRCH if none listens. */
int scheduler_connect(const Scheduler *scheduler, pid_t *ret_pid, Error *error);

/* Returns 1 once a daemon listens, or 0 if `if_needed` and no task is unfinished. What the daemon
 * had to say while starting is added to `remarks`. */
int scheduler_start(const Scheduler *scheduler, bool if_needed, Buffer *remarks, Error *error);

/* Returns the exit code of `cgschedd --doctor`. */
int scheduler_doctor(const Scheduler *scheduler, bool json, int out_fd, Error *error);
