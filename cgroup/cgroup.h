/* One cgroup of the v2 tree: make, read, write, freeze, kill and remove it.
 *
 * A cgroup is named from a folder that is held open, so that a reused path cannot redirect a kill,
 * and so that thousands of them need only their parent's descriptor. Functions return a negative
 * errno, and never log or abort. */
#pragma once

#include <fcntl.h>

#include "base/buffer.h"
#include "base/clock.h"

#define CGROUP_CPU_PERIOD (100 * USEC_PER_MSEC) /* of cpu.max */

/* A view: it owns neither member. The name is "." for the folder itself. */
typedef struct Cgroup {
    int dir_fd;
    const char *name;
} Cgroup;

static inline Cgroup cgroup_at(int dir_fd, const char *name) {
    return (Cgroup){dir_fd, name};
}

typedef struct CgroupEvents {
    bool populated, frozen; /* both count its descendants */
} CgroupEvents;

/* Fails with -EEXIST if it is there. */
int cgroup_make(Cgroup cgroup);
/* Makes it if it is not there: readable by all, whatever the umask. */
int cgroup_ensure(Cgroup cgroup);
/* Removes an empty cgroup and those below it. One that is not there is no error. */
int cgroup_remove(Cgroup cgroup);

int cgroup_open(Cgroup cgroup);
int cgroup_open_file(Cgroup cgroup, const char *file, int flags);
/* An id that no other cgroup has had since boot. */
int cgroup_id(Cgroup cgroup, uint64_t *ret);

/* Reads a file that is a few lines long, without its last newline. */
int cgroup_read(Cgroup cgroup, const char *file, char *text, size_t size);
/* A file of one number, where "max" is UINT64_MAX. */
int cgroup_read_number(Cgroup cgroup, const char *file, uint64_t *ret);
/* The number after the word `key` in a file's text, or 0. */
uint64_t cgroup_text_value(const char *text, const char *key);
int cgroup_write(Cgroup cgroup, const char *file, const char *text);

int cgroup_events(Cgroup cgroup, CgroupEvents *ret);
/* The same from an open cgroup.events, which polls POLLPRI once it differs from this reading. */
int cgroup_events_from(int fd, CgroupEvents *ret);
/* 1 or 0. A cgroup that is not there is empty. */
int cgroup_is_populated(Cgroup cgroup);
/* Blocks until it is empty, or fails with -ETIMEDOUT. */
int cgroup_wait_empty(Cgroup cgroup, usec_t timeout);

/* Never start a process in a cgroup after this: some kernels kill it at birth. */
int cgroup_kill(Cgroup cgroup);
int cgroup_freeze(Cgroup cgroup, bool frozen);

/* Visits each cgroup directly below. A visit that fails ends the walk with its result. */
int cgroup_each_child(Cgroup cgroup, int (*visit)(Cgroup child, void *userdata), void *userdata);
