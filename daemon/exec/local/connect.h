/* Finds the keeper, or starts one. This blocks, so it runs before the loop or on a worker. */
#pragma once

#include <sys/resource.h>

#include "daemon/exec/local/cgroup-root.h"
#include "protocol/channel.h"

#define KEEPER_PATIENCE_MSEC 20000

typedef struct Reach {
    const Location *location;
    struct rlimit descriptor_limit; /* for a new keeper, and so for its tasks */
    int child_fd;                   /* a pidfd, if the last keeper is our child; or -1 */

    /* What reach_keeper() found. The caller takes the first two. */
    Channel *channel; /* whose hello has been read */
    Site *site;
    pid_t pid;
    /* It is of a release that ignores a start's "inheritance", "linger" and "fds". The loop may
     * read this while a worker reaches another keeper. */
    _Atomic bool is_outdated;
    bool has_lines;
    bool started; /* a new one */
    bool vacant;  /* even after a failure: the last keeper is gone for certain */
    Error error;
} Reach;

int reach_keeper(Reach *reach);
/* Tells the keeper to exit, and waits a little until it has. */
void reach_dismiss(Reach *reach, Channel *channel);

/* Appends the path of the keeper's program. */
int reach_find_program(Buffer *path, Error *error);
