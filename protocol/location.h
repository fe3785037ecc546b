/* Where a scheduler keeps its files. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "protocol/error.h"

/* The cgroup that holds a scheduler's tasks has this name, and its child for attempt 2 of task 7 is
 * "7.2". It carries two extended attributes, by which a task finds its scheduler whatever its
 * environment: the kind as one digit, and the folder. */
#define TASKS_CGROUP_NAME "tasks"
/* A shared scheduler puts a cgroup for the task's owner in between: one of these, and the uid. */
#define USER_CGROUP_PREFIX "user-"
#define PREEMPTIBLE_CGROUP_PREFIX "preemptible-"
#define LOCATION_KIND_ATTRIBUTE "user.cgsched.kind"
#define LOCATION_FOLDER_ATTRIBUTE "user.cgsched.folder"

/* Without cgroups, a task finds its scheduler through the subreaper above it. That process has this
 * name, and its current folder is such as STATE/trees/7.2. The kind is in a file in STATE/trees,
 * named as the attribute is. */
#define SUBREAPER_NAME "cgsched-reaper"
#define TREES_FOLDER_NAME "trees"

#define DAEMON_PROGRAM "cgschedd"

/* Why the shared service's daemon last failed, for its users to read. A start removes it. */
#define SERVICE_FAILURE_FILE "/run/cgsched/failure"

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
    bool is_by_host; /* the state folder was chosen for this machine or container (host.h) */
} Location;

/* Works out the paths, and creates nothing. `folder` is the state folder: needed for
 * LOCATION_FOLDER, optional for LOCATION_USER. Clear the location after a failure too. */
int location_init(Location *location, LocationKind kind, const char *folder, Error *error);
void location_clear(Location *location);

/* If the shared service's daemon has failed, sets an error with the cause and returns true. */
bool location_service_is_down(Error *error);

/* If `path` begins with the name of a user's cgroup, returns what follows that name; else NULL. */
const char *location_skip_user_cgroup(const char *path);

/* Reads the task and attempt from a path below the tasks' cgroup, such as "user-1000/7.2/inner". */
bool location_parse_attempt(const char *path, uint64_t *ret_id, unsigned *ret_number);

/* Finds the cgroup of the innermost scheduler's tasks that a process is in, from the contents of
 * its /proc/PID/cgroup. *ret_path gets the start of the v2 path. Returns the length of that path up
 * to and including TASKS_CGROUP_NAME, or 0 if the process is in no task. */
size_t location_find_tasks(const char *contents, const char **ret_path);

/* If the process is a subreaper, appends its tree's folder and returns true. */
bool location_of_subreaper(pid_t pid, Buffer *folder);
