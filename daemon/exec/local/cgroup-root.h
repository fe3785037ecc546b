/* A scheduler's place in the cgroup tree: a root, with the keeper and the tasks below it.
 * All of this may block. */
#pragma once

#include "cgroup/limits.h"
#include "protocol/location.h"

typedef struct Site {
    char *root_folder;
    char *tasks_path, *tasks_folder; /* see cgroup/tree.h */
    size_t mount_size;               /* of the mount point that the folders begin with */
    int tasks_fd;
    uint64_t identity;    /* of the tasks' cgroup; differs after a reboot, or if it is made anew */
    unsigned controllers; /* that a task's cgroup has */
} Site;

/* Readies the root that a keeper has reported, and remembers it. */
int site_open(const Location *location, const char *root_path, Site **ret, Error *error);
void site_free(Site *site);
DEFINE_CLEANUP(Site *, site_free)

static inline Cgroup site_tasks(const Site *site) {
    return cgroup_at(site->tasks_fd, ".");
}

/* Appends the folder of the root that was last opened, if it is still there. */
bool site_recall(const Location *location, Buffer *root_folder);
/* Appends a name that is this scheduler's alone, for a cgroup or a unit. */
void site_name(const Location *location, Buffer *name);
/* Whether the root is one that we made, rather than a unit's. */
bool site_is_own(const char *root_folder);
/* Appends the folder of the caller's cgroup. */
int site_find_caller(Buffer *folder, Error *error);
/* Makes a cgroup that can be killed, with an error that says what the machine lacks. */
int site_make(const char *folder, Error *error);

/* Moves the caller out of the task that it was started from, if that is one of this site's. */
int site_leave_task(const Site *site);
/* Removes what can be removed of the cgroups, and forgets them. */
void site_remove(const Location *location, const Site *site);
