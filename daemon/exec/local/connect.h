/* Connects to the keeper, starting one if there is none. This blocks, so it runs before the loop
 * or on a worker thread. */
#pragma once

#include <sys/resource.h>

#include "daemon/exec/local/cgroup-root.h"
#include "protocol/channel.h"

#define KEEPER_PATIENCE_MSEC 20000

typedef struct Connector {
    const Location *location;
    struct rlimit descriptor_limit; /* for a new keeper, and so for its tasks */
    int child_fd;                   /* a pidfd, if the last keeper is our child; or -1 */

    /* What connect_to_keeper() found. The caller takes over `channel` and `cgroup_root`. */
    Channel *channel; /* whose hello has been read */
    CgroupRoot *cgroup_root;
    pid_t pid;
    /* The keeper is of a release that ignores a start's "inheritance", "linger", "fds", "cgroup"
     * and "oom_first". The loop may read this while a worker thread connects to another keeper. */
    _Atomic bool is_outdated;
    bool can_prefetch;
    bool started;         /* a new keeper was started */
    bool old_keeper_gone; /* known for certain; set even if connecting failed */
    Error error;
} Connector;

int connect_to_keeper(Connector *connector);
/* Tells the keeper to exit, and waits a little until it has. */
void keeper_dismiss(Connector *connector, Channel *channel);

/* Appends the path of the keeper's program. */
int keeper_find_program(Buffer *path, Error *error);
