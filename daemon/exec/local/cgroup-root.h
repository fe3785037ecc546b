/* A scheduler's root cgroup, which has the keeper's cgroup and the tasks' cgroup below it. All
 * of this may block. */
#pragma once

#include "cgroup/limits.h"
#include "protocol/location.h"

typedef struct CgroupRoot {
    char *root_folder;
    char *tasks_path, *tasks_folder; /* see cgroup/tree.h */
    size_t mount_size;               /* of the mount point that the folders begin with */
    int tasks_fd;
    uint64_t identity;    /* of the tasks' cgroup; differs after a reboot, or if it is made anew */
    unsigned controllers; /* that a task's cgroup has */
} CgroupRoot;

/* Opens the root that a keeper has reported, enables its controllers, and saves its path in a
 * file for the next daemon. */
int cgroup_root_open(const Location *location, const char *root_path, CgroupRoot **ret,
                     Error *error);
void cgroup_root_free(CgroupRoot *root);
DEFINE_CLEANUP(CgroupRoot *, cgroup_root_free)

static inline Cgroup cgroup_root_tasks(const CgroupRoot *root) {
    return cgroup_at(root->tasks_fd, ".");
}

/* Appends the folder of the root that was last opened, if it is still there. */
bool cgroup_root_recall(const Location *location, Buffer *root_folder);
/* Appends a name that is this scheduler's alone, for a cgroup or a unit. */
void cgroup_root_name(const Location *location, Buffer *name);
/* Whether the root is one that we made, rather than a unit's. */
bool cgroup_root_is_own(const char *root_folder);
/* Appends the folder of the caller's cgroup. */
int cgroup_root_find_caller(Buffer *folder, Error *error);
/* Makes a cgroup that can be killed, with an error that says what the machine lacks. */
int cgroup_root_make(const char *folder, Error *error);

/* If the caller was started by one of this root's tasks, moves it out of that task's cgroup. */
int cgroup_root_leave_task(const CgroupRoot *root);
/* Removes those of the cgroups that are empty, and then the file with the root's path. */
void cgroup_root_remove(const Location *location, const CgroupRoot *root);
