/* Turns a start message into a process. */
#pragma once

#include <sys/resource.h>

#include "base/channel.h"
#include "daemon/keeper/protocol.h"

/* What a child that could not run its command writes to the pipe that all children share. It is
 * small enough to be written whole or not at all. */
typedef struct SpawnFailure {
    pid_t pid;
    StartStep step;
    int cause;
    char subject[756]; /* the path or the program, cut short if need be */
} SpawnFailure;

/* What the keeper has that its children must not inherit. */
typedef struct SpawnContext {
    int failure_fd;
    struct rlimit descriptor_limit; /* as it was before the keeper raised it */
    bool shielded;                  /* from the OOM killer */
} SpawnContext;

/* Readies the calling process to be the parent of tasks. *ret_failures_fd is the pipe's other end,
 * which does not block. */
int spawn_context_init(SpawnContext *context, int *ret_failures_fd);

/* Returns the child's pid as soon as there is one, so that a path which hangs stalls only it. */
pid_t spawn(const SpawnContext *context, int cgroup_fd, const Message *start, int *ret_pidfd);
