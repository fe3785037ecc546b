/* The root of a scheduler that can make no cgroup: the folder STATE/trees. Subreapers hold its
 * tasks (proctrack/subreaper.h). All of this may block. */
#pragma once

#include <sys/socket.h>

#include "daemon/exec/local/task-root.h"

/* Completes "without cgroups, ". */
#define SUBREAPER_WEAKNESSES                                                                       \
    "limits are held by sampling and affinity, and a task can notice or undo a pause"

/* Fails unless this machine has what subreapers need. */
int subreaper_root_check(Error *error);
/* Fails if the caller could not find the processes that this keeper starts. */
int subreaper_root_check_keeper(const struct ucred *keeper, Error *error);
/* Whether tasks still run under subreapers, so that a new keeper must use those too. */
bool subreaper_root_is_in_use(const Location *location);
/* Readies the folder for a new keeper, and kills an old one that has lost its socket. `cause` is
 * for TaskRoot.no_cgroups; NULL keeps the last one. */
int subreaper_root_prepare(const Location *location, const char *cause, Error *error);
int subreaper_root_open(const Location *location, TaskRoot **ret, Error *error);
