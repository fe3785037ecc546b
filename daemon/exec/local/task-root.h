/* Where a scheduler's keeper and its tasks' trees are: below a root cgroup (cgroup-root.h), or
 * without cgroups in a folder (subreaper-root.h). All of this may block. */
#pragma once

#include "cgroup/limits.h"
#include "proctrack/tree.h"
#include "protocol/location.h"

typedef struct TaskRoot TaskRoot;

typedef struct TaskRootOps {
    /* What a record says of a task that was lost along with an earlier root. */
    const char *loss;
    /* Makes the files by which the next daemon, or a task, finds it, if they are missing. */
    int (*publish)(const TaskRoot *root, const Location *location);
    /* If the caller was started by one of the root's tasks, takes it out of that task's tree. */
    int (*leave_task)(const TaskRoot *root);
    /* Lowers *cpus (in thousandths) and *memory to what the v2 cgroups above the tasks allow. */
    void (*narrow_capacity)(const TaskRoot *root, uint64_t *cpus, uint64_t *memory);
    /* Kills the keeper, and waits a little until it is gone. */
    void (*kill_keeper)(const TaskRoot *root);
    /* Once the keeper was told to end: removes what is no longer needed. */
    void (*remove)(const TaskRoot *root, const Location *location);
} TaskRootOps;

struct TaskRoot {
    const TaskRootOps *ops;
    Proctrack proctrack;
    char *tasks_folder;   /* the one that `proctrack` has open */
    uint64_t identity;    /* of that folder; differs after a reboot, or if it is made anew */
    unsigned controllers; /* that a task's cgroup has */
    char *root_folder;    /* of the root cgroup; or NULL */
    size_t mount_size;    /* of the mount point that the cgroups' folders begin with */
    /* NULL with cgroups. Otherwise why there are none, and on a second line how to get them. */
    char *no_cgroups;
};

/* The caller fills in all else. */
TaskRoot *task_root_new(const TaskRootOps *ops, const ProctrackOps *proctrack);
void task_root_free(TaskRoot *root);
DEFINE_CLEANUP(TaskRoot *, task_root_free)

static inline Tree task_root_trees(const TaskRoot *root) {
    return tree_at(&root->proctrack, ".");
}

/* Notes the kind of the scheduler, for a task that looks for it. */
int task_root_label(const TaskRoot *root, const Location *location);
/* Makes an identity from a number that tells the folder from all others since the boot. */
int task_root_identify(uint64_t folder_id, uint64_t *ret);
