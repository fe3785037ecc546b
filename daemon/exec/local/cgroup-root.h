/* A scheduler's root cgroup, which has the keeper's cgroup and the tasks' cgroup below it. All
 * of this may block. */
#pragma once

#include "daemon/exec/local/task-root.h"

/* Opens the root that a keeper has reported, enables its controllers, and saves its path in a
 * file for the next daemon. */
int cgroup_root_open(const Location *location, const char *root_path, TaskRoot **ret, Error *error);

/* Appends the folder of the root that was last opened, if it is still there. */
bool cgroup_root_recall(const Location *location, Buffer *root_folder);
/* Appends a name that is this scheduler's alone, for a cgroup or a unit. */
void cgroup_root_name(const Location *location, Buffer *name);
/* Whether the root is one that we made, rather than a unit's. */
bool cgroup_root_is_own(const char *root_folder);

/* These fail with ERROR_NOT_SUPPORTED where no cgroup can be had, whenever one may ask. The second
 * line of the error then says how to get one. */

/* Appends the folder of the caller's cgroup. */
int cgroup_root_find_caller(Buffer *folder, Error *error);
/* Makes a cgroup that can be killed. */
int cgroup_root_make(const char *folder, Error *error);
/* Sets the error for a negative errno from making a cgroup, or from starting a process in it. */
int cgroup_root_refusal(int r, const char *folder, Error *error);
