/* Where the v2 tree is, and where processes are in it.
 *
 * A "path" is spelled as in /proc/PID/cgroup; a "folder" is the same place in the file system. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* Appends the path of a process, or of the caller if pid is 0. -ENOMEDIUM without a v2 tree. */
int cgroup_path_of(pid_t pid, Buffer *path);
/* Whether `path` is `ancestor` or lies below it. Works for folders too. */
bool cgroup_path_is_within(const char *path, const char *ancestor);

/* Appends the folder of a path. -ENOMEDIUM if no mount shows it. `ret_mount_size`, which may be
 * NULL, gets the length of the mount point that the folder begins with. */
int cgroup_folder_of(const char *path, Buffer *folder, size_t *ret_mount_size);
/* The same, with the text of /proc/self/mountinfo given. */
int cgroup_folder_in(const char *mountinfo, const char *path, Buffer *folder,
                     size_t *ret_mount_size);

/* Appends the folder of a process's cgroup in the v1 hierarchy that has this controller.
 * `process` is such as "/proc/self". -ENOMEDIUM if there is none, or if no mount shows it. */
int cgroup_v1_folder_of(const char *process, const char *controller, Buffer *folder);
