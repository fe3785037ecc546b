/* Starts a task that has a controlling terminal.
 *
 * When the leader of a session exits, the kernel sends SIGHUP to the terminal's foreground job. If
 * the task's main process were the leader, its exit would kill a `tee` that is still writing. So a
 * second process in the task's tree leads the session, as a login shell does for a command. Both
 * are children of the caller. */
#pragma once

#include "keeper/setup.h"

/* Returns the pid of the main process, which calls setup_run(), or a negative errno. */
pid_t session_start(Setup *setup, int cgroup_fd);
