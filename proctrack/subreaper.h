/* A subreaper: the process that holds a tree where no cgroup can.
 *
 * It is a fork of the keeper, and the parent of the process that was to be started. The kernel
 * hands it every orphan below it, so no descendant can leave by a double fork or setsid(). It exits
 * once it has no child. A tree has one for its main process, and one for each `exec`. */
#pragma once

#include <signal.h>

#include "proctrack/tree.h"

/* Files in the tree's folder. */
#define SUBREAPER_FIFO "alive" /* each subreaper keeps it open for writing */
#define SUBREAPER_EXIT "exit"  /* a MainExit */
#define SUBREAPER_CPU "cpu."   /* and its pid: the usec_t of all that it has reaped */

/* Requests to a subreaper. Programs signal their parents with the usual numbers, not these. */
#define SUBREAPER_KILL (SIGRTMAX - 7)  /* kill the tree until it is empty */
#define SUBREAPER_LEAVE (SIGRTMAX - 8) /* a descendant has left the tree, so do not wait for it */

/* These are the operations of the same names in ProctrackOps. */
pid_t subreaper_spawn(int tree_fd, const Launch *launch);
void subreaper_enter(void);
int subreaper_note(int tree_fd, const char *key, const void *data, size_t size);
int subreaper_recall(int tree_fd, const char *key, void *data, size_t size);
