/* The cold paths, which go through libcgroup: on which hierarchy a controller is, and changes to
 * the limits of a cgroup that is in use. Both may block. */
#pragma once

#include "cgroup/limits.h"

/* 1 or 2; 0 if it is not mounted at all. */
int controller_version(Controller controller);

/* Gives an existing cgroup exactly these limits, as far as `controllers` hold them. See tree.h for
 * its folder and the size of the mount point. */
int cgroup_modify(const char *folder, size_t mount_size, const CgroupLimits *limits,
                  unsigned controllers);
