/* Turns a start message into a process. */
#pragma once

#include <stdatomic.h>

#include "keeper/setup.h"

typedef struct Spawn {
    Message start; /* with a dictionary of its own */
    Setup setup;
    /* 0 until there is a child, or a negative errno. Any thread may read it while spawn_vfork()
     * has yet to return. */
    _Atomic pid_t pid;
} Spawn;

/* Takes the message's descriptors. */
int spawn_new(const SetupContext *context, Message *start, Spawn **ret);
void spawn_free(Spawn *spawn);

/* Whether the child may use the keeper's memory until its exec, which spares copying it. */
bool spawn_may_vfork(const Spawn *spawn);
/* Both take the cgroup's descriptor, which may be a negative errno, and set `pid`. The first
 * returns at once. The second waits for the exec, and so for as long as a path of the task hangs.
 */
void spawn_fork(Spawn *spawn, int cgroup_fd);
void spawn_vfork(Spawn *spawn, int cgroup_fd);
