/* Where a scheduler keeps its files. */
#pragma once

#include "base/error.h"

/* The cgroup that holds a scheduler's tasks has this name, and its child for attempt 2 of task 7 is
 * "7.2". It carries two extended attributes, by which a task finds its scheduler whatever its
 * environment: the kind as one digit, and the folder. */
#define TASKS_CGROUP_NAME "tasks"
#define LOCATION_KIND_ATTRIBUTE "user.cgsched.kind"
#define LOCATION_FOLDER_ATTRIBUTE "user.cgsched.folder"

typedef enum LocationKind {
    LOCATION_FOLDER = 1, /* everything in one folder, as with $CGSCHED_DIR */
    LOCATION_USER,       /* the user's own, in the XDG folders */
    LOCATION_SYSTEM,     /* the shared service */
} LocationKind;

/* All paths are absolute. */
typedef struct Location {
    LocationKind kind;
    char *state;   /* the store and the daemon's log; mode 0700 */
    char *runtime; /* sockets and the lock */
    char *data;    /* logs and results, unless the settings move them */
    char *settings;
    char *socket;
    char *keeper_socket;
} Location;

/* Touches no folder. `folder` is the state folder: needed for LOCATION_FOLDER, optional for
 * LOCATION_USER. Clear the location after a failure too. */
int location_init(Location *location, LocationKind kind, const char *folder, Error *error);
void location_clear(Location *location);

/* Finds the attempt that a line of /proc/PID/cgroup lies in, given that file's contents. The
 * innermost counts if `tasks_path`, the tasks' cgroup as that file spells it, is NULL. Returns the
 * length of the v2 path up to and including TASKS_CGROUP_NAME, with *ret_path at its start; or 0.
 */
size_t location_find_attempt(const char *contents, const char *tasks_path, const char **ret_path,
                             uint64_t *ret_id, unsigned *ret_number);
