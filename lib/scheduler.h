/* Finds a client's scheduler, and connects to its daemon or starts one. */
#pragma once

#include "base/buffer.h"
#include "protocol/location.h"

typedef struct Scheduler {
    Location location;
    bool named; /* the caller gave its folder */
} Scheduler;

/* Takes the arguments of cgsched_open(). Clear the location after a failure too. */
int scheduler_find(Scheduler *scheduler, const char *folder, unsigned flags, Error *error);

/* Clones or containers that start at once may all choose the same state folder. If another's daemon
 * has got it, this chooses again and returns true. */
bool scheduler_choose_again(Scheduler *scheduler);

/* Returns a socket to a daemon that can be trusted, -ESRCH if none listens, or -EAGAIN if its
 * listen backlog is full. */
int scheduler_connect(const Scheduler *scheduler, pid_t *ret_pid, Error *error);

/* A child, `cgschedd --background`, which exits once a daemon listens or has failed to start. That
 * can take any time, as when another daemon holds the lock, so nothing here waits for it. */
typedef struct Starter {
    pid_t pid;      /* 0 while there is none */
    int pidfd;      /* readable once it has exited; -1 if it could not be opened */
    int output_fd;  /* its stdout and stderr */
    bool if_needed; /* start a daemon only if some task is unfinished */
} Starter;

#define STARTER_NONE ((Starter){.pidfd = -1, .output_fd = -1})

int starter_begin(Starter *starter, const Scheduler *scheduler, bool if_needed, Error *error);
/* Returns 1 once a daemon listens, 0 if none was needed, or -EAGAIN while the child runs. What the
 * daemon printed while starting is added to `output`. */
int starter_check(Starter *starter, const Scheduler *scheduler, Buffer *output, Error *error);
/* Ends the child if it still runs. A daemon that it has forked goes on. */
void starter_clear(Starter *starter);

/* Returns the exit code of `cgschedd --doctor`. */
int scheduler_examine(const Scheduler *scheduler, const char *flag, bool json, int out_fd,
                      Error *error);
