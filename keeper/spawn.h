/* Turns a start message into a process. */
#pragma once

#include <stdatomic.h>

#include "keeper/setup.h"
#include "keeper/spawn-threads.h"

typedef struct Spawn {
    Message start; /* with a dictionary of its own */
    Setup setup;
    /* 0 until there is a child, or a negative errno. Any thread may read it while spawn_start()
     * has yet to return. */
    _Atomic pid_t pid;
} Spawn;

/* Takes the message's descriptors. */
int spawn_new(const SetupContext *context, Message *start, Spawn **ret);
void spawn_free(Spawn *spawn);
/* Takes the CPU affinity from the message, if that has one. */
void spawn_read_cores(Spawn *spawn, const Dict *message);

/* Makes the process and sets `pid`. It takes the tree's descriptor, which may be a negative
 * errno. It may give up the threads' lock until the child's exec, so other threads can run
 * meanwhile. */
void spawn_start(Spawn *spawn, int tree_fd, SpawnThreads *threads);
