/* One attempt in the keeper: its main process, and that process's exit status until the daemon
 * has stored it. */
#pragma once

#include "base/list.h"
#include "keeper/spawn.h"

typedef struct Child {
    char name[KEEPER_NAME_SIZE];
    char path[KEEPER_PATH_SIZE]; /* of its tree */
    Spawn *spawn;                /* until its pid is known */
    uint64_t prefetch_group;     /* or 0 */
    pid_t pid;                   /* 0 if there never was one */
    int held[KEEPER_HELD];       /* or -1 */
    usec_t started_monotonic, started_at, ended_at;
    usec_t linger, linger_until; /* for leftover processes; the second is monotonic */

    /* See prefetch.h: it waits for a slot; it was given back and will never start. */
    bool prefetched, recalled;
    cpu_set_t cores;                  /* as in Setup */
    char successor[KEEPER_NAME_SIZE]; /* the child that took its slot and its cores; or "" */
    /* `empty`: its tree had no other process when it was reaped. */
    bool ended, empty;
    int status; /* as from wait() */
    uint64_t peak_memory, read_bytes, written_bytes;
    /* If the start failed: where, the errno, and the path or program (or NULL). */
    StartStep failed_step;
    int cause;
    char *subject;

    bool inherited; /* from an earlier connection, and not yet reported on this one */
    Link link, stage, lingering;
} Child;

/* Moves the child from the list that its `stage` is in to the end of another. */
static inline void child_move(Child *child, Link *stage) {
    list_remove(&child->stage);
    list_append(stage, &child->stage);
}
