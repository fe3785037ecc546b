/* A scheduler's place in the cgroup tree: a root, with the keeper and the tasks below it.
 * All of this may block. */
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

/* Readies the root that a keeper has reported, and remembers it. */
int cgroup_root_open(const Location *location, const char *root_path, CgroupRoot **ret,
                     Error *error);
void cgroup_root_free(CgroupRoot *cgroup_root);
DEFINE_CLEANUP(CgroupRoot *, cgroup_root_free)

static inline Cgroup cgroup_root_tasks(const CgroupRoot *cgroup_root) {
    return cgroup_at(cgroup_root->tasks_fd, ".");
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

/* Moves the caller out of the task that it was started from, if that is one of this site's. */
int cgroup_root_leave_task(const CgroupRoot *cgroup_root);
/* Removes what can be removed of the cgroups, and forgets them. */
void cgroup_root_remove(const Location *location, const CgroupRoot *cgroup_root);
