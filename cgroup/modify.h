/* The rare operations, which may block: finding a controller's hierarchy, and changing the limits
 * of a cgroup that is in use. The second goes through libcgroup, in a build that has it. */
#pragma once

#include "cgroup/limits.h"

/* The cgroup version that has the controller: 1 or 2; 0 if it is not mounted at all. */
int controller_version(Controller controller);

/* Gives an existing cgroup exactly these limits, as far as `controllers` can enforce them. `folder`
 * and `mount_size` come from cgroup_folder_of(). */
int cgroup_modify(const char *folder, size_t mount_size, const CgroupLimits *limits,
                  unsigned controllers);
