/* What a task's main process does between the fork and its program. */
#pragma once

#include <sched.h>
#include <sys/resource.h>

#include "base/credentials.h"
#include "proctrack/tree.h"
#include "protocol/channel.h"
#include "protocol/keeper.h"

/* What the keeper has that a new process needs, or must not inherit. */
typedef struct SetupContext {
    const ProctrackOps *proctrack;
    int failure_fd;
    int exits_fd;                   /* as in Launch */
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
    int tree_fd; /* of its folder */
    int fds[3];  /* or -1 */
    ExtraFd *extra_fds;
    size_t n_extra_fds;
    int terminal_fd;    /* to be its controlling terminal; or -1 */
    int terminal_error; /* why it did not become that; or 0 */
    char **strings;     /* room for the shell, then `argv`, then `environ` */
    char **argv, **environ;
    Credentials credentials;
    cpu_set_t cores; /* its CPU affinity; empty to keep the keeper's */
} Setup;

/* Readies the calling process to be the parent of tasks. *ret_failures_fd is the pipe's other end,
 * which does not block. */
int setup_context_init(SetupContext *context, int *ret_failures_fd);

_Noreturn void setup_run(Setup *setup);

/* The two halves of setup_run(), for a process that is not a task's main one. */
void setup_prepare(Setup *setup);
_Noreturn void setup_execute(const Setup *setup);
/* Reports the failure, and exits. */
_Noreturn void setup_fail(const Setup *setup, StartStep step, int cause, const char *subject);
