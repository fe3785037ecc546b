/* Makes, finds and removes runs, and keeps their timers and descriptors. */
#pragma once

#include "daemon/exec/local/state.h"

/* "ID.NUMBER": the name of an attempt's cgroup, and of its run. */
typedef struct AttemptName {
    char text[KEEPER_NAME_SIZE];
} AttemptName;

AttemptName attempt_name(const Attempt *attempt);
/* Where its cgroup is, from the tasks' cgroup, by what its handle says. */
typedef struct AttemptPath {
    char text[KEEPER_PATH_SIZE];
} AttemptPath;

AttemptPath attempt_path(const Attempt *attempt);
/* Starts the timer for twice its last wait: at least `first`, and at most 2 s. */
void backoff_start(Backoff *backoff, Loop *loop, usec_t first, void (*due)(void *), void *userdata);

/* `path` is that of its cgroup, from the tasks' cgroup. The last part is the run's name. */
Run *run_new(Local *local, const char *path, Phase phase);
/* Does not find a run that is in PHASE_DELAYED. */
Run *run_find(Local *local, const char *name);
void run_free(Run *run);
/* Takes the pidfd, and closes it unless descriptors are plenty. */
void run_keep_pidfd(Run *run, int pidfd);
/* The most processes in its cgroup: the task's own, and the leader of its terminal's session. */
uint64_t run_most_pids(const Run *run);

/* Adds "tracking" to a record's detail, unless the run has a cgroup. */
void run_describe_tracking(const Run *run, Dict *detail);

/* Changes the phase, and stops the timer and the watch of the last one. */
void run_enter(Run *run, Phase phase);
void run_stop_waiting(Run *run);
/* Has run_advance() called again, after a wait that doubles each time. */
void run_retry(Run *run);
/* The same, but no later than a monotonic time. */
void run_retry_by(Run *run, usec_t latest);

/* For a run whose tree is empty: detaches it from its attempt, removes the tree, has the keeper
 * forget it, and frees it. If the tree cannot be removed yet, the rest follows on a timer. */
void run_discard(Run *run);
/* Discards a run that certainly never began, and reports its attempt as unstarted. */
void run_give_up(Run *run);
