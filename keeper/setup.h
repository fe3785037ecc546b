/* What a task's main process does between the fork and its program. */
#pragma once

#include <sys/resource.h>

#include "base/credentials.h"
#include "protocol/channel.h"
#include "protocol/keeper.h"

/* What a child that could not run its command writes to the pipe that all children share. It is
 * small enough to be written whole or not at all. */
typedef struct SetupFailure {
    pid_t pid;
    StartStep step;
    int cause;
    char subject[756]; /* the path or the program, cut short if need be */
} SetupFailure;

/* What the keeper has that its children must not inherit. */
typedef struct SetupContext {
    int failure_fd;
    struct rlimit descriptor_limit; /* as it was before the keeper raised it */
    bool shielded;                  /* the keeper is protected from the OOM killer */
} SetupContext;

/* A descriptor that the task gets besides its standard three. */
typedef struct ExtraFd {
    int fd;     /* in the keeper */
    int number; /* in the task */
} ExtraFd;

typedef struct Setup {
    SetupContext context; /* a copy, as the child may outlive the keeper's main() */
    const Dict *request;
    int cgroup_fd;
    int fds[3]; /* or -1 */
    ExtraFd *extra_fds;
    size_t n_extra_fds;
    int terminal_fd;    /* to be its controlling terminal; or -1 */
    int terminal_error; /* why it did not become that; or 0 */
    char **strings;     /* room for the shell, then `argv`, then `environ` */
    char **argv, **environ;
    Credentials credentials;
} Setup;

/* Readies the calling process to be the parent of tasks. *ret_failures_fd is the pipe's other end,
 * which does not block. */
int setup_context_init(SetupContext *context, int *ret_failures_fd);

_Noreturn void setup_run(Setup *setup);
