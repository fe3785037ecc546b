/* Process tracking: which processes belong to an attempt, and control over all of them at once.
 *
 * An attempt's processes are its *tree*. A tree is held by a cgroup (cgroups.c) or, where none can
 * be made, by a subreaper process (subreapers.c). Either way it has a folder, named as the attempt
 * is. Functions return a negative errno, and never log or abort. */
#pragma once

#include <poll.h>
#include <sys/resource.h>

#include "base/process.h"
#include "cgroup/usage.h"

typedef struct ProctrackOps ProctrackOps;

/* All the trees of one scheduler. */
typedef struct Proctrack {
    const ProctrackOps *ops;
    int fd;     /* of the folder that holds the trees' folders */
    char *path; /* of the same, as /proc/PID/cgroup spells it; NULL without cgroups */
    /* How old a list of processes may be, where making one is slow. Only sampling sets this. */
    usec_t staleness;
} Proctrack;

/* A view: it owns neither member. The name "." stands for all trees together. */
typedef struct Tree {
    const Proctrack *proctrack;
    const char *name;
} Tree;

/* How a main process ended. */
typedef struct MainExit {
    pid_t pid;
    int status; /* as from wait() */
    usec_t at;  /* realtime */
    struct rusage usage;
} MainExit;

/* How to start a process in a tree. */
typedef struct Launch {
    /* Forks into the cgroup, or with -1 into the caller's, and returns the pid or a negative errno.
     * It may be called in a child of the caller. The new process must call tree_enter(). */
    pid_t (*start)(int cgroup_fd, void *userdata);
    void *userdata;
    /* For a main process, else -1: a pipe that gets its MainExit if it is not the caller's child.
     */
    int exits_fd;
} Launch;

/* A visit that fails ends the walk with its result. Ids may be stale by the time of the visit. */
typedef int (*TreeVisit)(pid_t id, void *userdata);

/* The functions below that have the same names describe these. */
struct ProctrackOps {
    const char *name;
    bool spawns_children; /* tree_spawn() calls `start` itself, so a vfork can take its place */

    int (*make)(Tree tree);
    int (*remove)(Tree tree);
    pid_t (*spawn)(int tree_fd, const Launch *launch);
    void (*enter)(void);
    int (*note)(int tree_fd, const char *key, const void *data, size_t size);
    int (*recall)(int tree_fd, const char *key, void *data, size_t size);

    int (*watch)(Tree tree, struct pollfd *ret);
    int (*each_process)(Tree tree, TreeVisit visit, void *userdata);
    int (*each_thread)(Tree tree, TreeVisit visit, void *userdata);
    int (*path_of)(const Proctrack *proctrack, pid_t pid, Buffer *path);
    int (*cpu)(Tree tree, CgroupCpu *ret);
    int (*main_exit)(Tree tree, int pidfd, MainExit *ret);

    int (*freeze)(Tree tree, bool frozen);
    int (*quiesce)(Tree tree);
    int (*kill)(Tree tree);
    void (*kill_strays)(const Proctrack *proctrack);
};

extern const ProctrackOps proctrack_cgroups, proctrack_subreapers;

/* A copy for another thread. It can be used and cleared even if descriptors or memory ran out: its
 * trees then give errors. */
Proctrack proctrack_copy(const Proctrack *proctrack);
void proctrack_clear(Proctrack *proctrack);

/* Appends the name of the tree that the process is in, and after a slash any cgroup below it.
 * -ESRCH if it is gone or in none of these trees. */
static inline int proctrack_path_of(const Proctrack *proctrack, pid_t pid, Buffer *path) {
    return proctrack->ops->path_of(proctrack, pid, path);
}

/* The same as a task's id and an attempt's number. */
int proctrack_find_attempt(const Proctrack *proctrack, pid_t pid, uint64_t *ret_id,
                           unsigned *ret_number);

/* For the keeper, when an unknown child of it was killed. If that held a tree, kills the rest. */
static inline void proctrack_kill_strays(const Proctrack *proctrack) {
    proctrack->ops->kill_strays(proctrack);
}

static inline Tree tree_at(const Proctrack *proctrack, const char *name) {
    return (Tree){proctrack, name};
}

/* Its folder. Unless that is a cgroup it has none of the kernel's files, as if it had no
 * controllers. */
static inline Cgroup tree_folder(Tree tree) {
    return cgroup_at(tree.proctrack->fd, tree.name);
}

/* Fails with -EEXIST if it is there. */
static inline int tree_make(Tree tree) {
    return tree.proctrack->ops->make(tree);
}

/* Removes an empty tree. One that is not there is no error. */
static inline int tree_remove(Tree tree) {
    return tree.proctrack->ops->remove(tree);
}

/* Starts a process in the tree whose folder is open. Returns as `launch->start` does. */
static inline pid_t tree_spawn(const ProctrackOps *ops, int tree_fd, const Launch *launch) {
    return ops->spawn(tree_fd, launch);
}

/* The first thing that a new process does. It makes only system calls, as does `ops->note`. */
static inline void tree_enter(const ProctrackOps *ops) {
    ops->enter();
}

/* Write and read a note, which lasts as long as the tree. Reading fails with -ENODATA if there is
 * none. */
int tree_note(Tree tree, const char *key, const void *data, size_t size);
int tree_recall(Tree tree, const char *key, void *data, size_t size);

/* Whether it has processes: 1 or 0. A tree that is not there has none. With 1, *ret has a
 * descriptor, which the caller closes, and events that come when that may have changed; the
 * descriptor is -1 if there is none. `ret` may be NULL. */
static inline int tree_watch(Tree tree, struct pollfd *ret) {
    return tree.proctrack->ops->watch(tree, ret);
}

static inline int tree_is_populated(Tree tree) {
    return tree_watch(tree, NULL);
}

/* Blocks until it is empty, or fails with -ETIMEDOUT. */
int tree_wait_empty(Tree tree, usec_t timeout);

static inline int tree_each_process(Tree tree, TreeVisit visit, void *userdata) {
    return tree.proctrack->ops->each_process(tree, visit, userdata);
}

static inline int tree_each_thread(Tree tree, TreeVisit visit, void *userdata) {
    return tree.proctrack->ops->each_thread(tree, visit, userdata);
}

/* For a client: visits the processes of the tree in which the keeper has started `pid`. */
int tree_each_process_beside(pid_t pid, TreeVisit visit, void *userdata);

/* A pidfd for a process of the tree; -ESRCH if it is gone or elsewhere. */
int tree_open_member(Tree tree, pid_t pid);

/* The CPU time of all its processes, those that have ended too. */
static inline int tree_cpu(Tree tree, CgroupCpu *ret) {
    return tree.proctrack->ops->cpu(tree, ret);
}

/* How the main process ended, once the keeper that started it is dead: `status`, and `at` unless
 * that is 0. `pidfd` is the process's, or -1. Fails with -EAGAIN if that may yet be learnt. */
static inline int tree_main_exit(Tree tree, int pidfd, MainExit *ret) {
    return tree.proctrack->ops->main_exit(tree, pidfd, ret);
}

/* Thawing a tree that is not frozen does nothing. */
static inline int tree_freeze(Tree tree, bool frozen) {
    return tree.proctrack->ops->freeze(tree, frozen);
}

/* Keeps the processes from forking, if that can be done without their noticing, until the next
 * tree_freeze(). Returns 1 once there is nothing more to wait for, and else 0. */
static inline int tree_quiesce(Tree tree) {
    return tree.proctrack->ops->quiesce(tree);
}

/* Never start a process in a tree after this. */
static inline int tree_kill(Tree tree) {
    return tree.proctrack->ops->kill(tree);
}

/* Sends signals (bit N-1 for signal N), lowest first, to each process. Unless the tree is frozen, a
 * process that is forked meanwhile may be missed. */
int tree_signal(Tree tree, uint64_t signals);
/* The same to one process, if it is in the tree. */
int tree_signal_member(Tree tree, pid_t pid, uint64_t signals);
/* The same to each process whose parent has this name, as /proc/PID/comm gives it. */
int tree_signal_children_of(Tree tree, const char *parent_name, uint64_t signals);
