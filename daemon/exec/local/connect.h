/* Connects to the keeper, starting one if there is none. This blocks, so it runs before the loop
 * or on a worker thread. */
#pragma once

#include <sys/resource.h>

#include "daemon/exec/local/task-root.h"
#include "protocol/channel.h"

#define KEEPER_PATIENCE_MSEC 20000

typedef struct Connector {
    const Location *location;
    bool needs_cgroups;             /* the scheduler is shared */
    bool is_strict;                 /* the setting, as it was when the daemon started */
    struct rlimit descriptor_limit; /* for a new keeper, and so for its tasks */
    int child_fd;                   /* a pidfd, if the last keeper is our child; or -1 */

    /* What connect_to_keeper() found. The caller takes over `channel` and `root`. */
    Channel *channel; /* whose hello has been read */
    TaskRoot *root;
    pid_t pid;
    /* The keeper is of a release that ignores a start's "inheritance", "linger", "fds", "cgroup"
     * and "oom_first". The loop may read this while a worker thread connects to another keeper. */
    _Atomic bool is_outdated;
    bool can_prefetch, passes_cores, can_exec;
    bool started;         /* a new keeper was started */
    bool old_keeper_gone; /* known for certain; set even if connecting failed */
    Error error;
} Connector;

int connect_to_keeper(Connector *connector);
/* Tells the keeper to exit, and waits a little until it has. */
void keeper_dismiss(Connector *connector, Channel *channel);

/* Appends the path of one of the daemon's own programs, such as KEEPER_PROGRAM. */
int helper_find_program(const char *name, Buffer *path, Error *error);
