/* A helper program that the daemon runs beside its loop: a hook, or one of Slurm's commands. */
#pragma once

#include "base/buffer.h"
#include "base/credentials.h"
#include "daemon/loop/loop.h"
#include "protocol/inheritance.h"

typedef struct Child Child;

typedef struct ChildRequest {
    char *const *argv;              /* argv[0] is looked up in the PATH of `environ` */
    char *const *environ;           /* NULL for the daemon's */
    const Credentials *credentials; /* NULL for the daemon's */
    const Inheritance *inheritance; /* NULL for the daemon's limits and priorities */
    const char *cwd;                /* NULL for the root folder */
    const Buffer *input;            /* NULL for none */
    usec_t timeout;                 /* it is killed after this long; 0 for never */

    /* For a program that a user chose: the cgroup to start it in, where the OOM killer takes it
     * first. NULL for the daemon's. */
    const int *cgroup_fd;
    /* Optional. Called once the child is freed or abandoned, or could not be started. */
    void (*cleanup)(void *cleanup_data);
    void *cleanup_data;
} ChildRequest;

typedef struct ChildResult {
    int exit_code; /* 128+N for signal N; 127 if it could not run */
    bool timed_out;
    Buffer output, errors;
} ChildResult;

/* Copies what it needs of the request. The child is freed after `done` returns. */
int child_start(Loop *loop, const ChildRequest *request,
                void (*done)(void *userdata, const ChildResult *result), void *userdata,
                Child **ret);
/* Frees the child without calling `done`. The program runs on. Accepts NULL. */
void child_abandon(Child *child);
/* Kills the program; `done` follows. Accepts NULL. */
void child_kill(Child *child);
