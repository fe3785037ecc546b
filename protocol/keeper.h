/* What the daemon and the keeper agree on. docs/internals/keeper.md lists each message's keys.
 *
 * Messages are dictionaries on a channel (protocol/channel.h), told apart by "op". Each side
 * ignores the keys and messages that it does not know, so only a change that an old peer must not
 * ignore takes a new version. The framing, KEEPER_HELLO and KEEPER_QUIT are the same in every
 * version. */
#pragma once

#include "base/clock.h"
#include "protocol/start-failure.h"

#define KEEPER_PROTOCOL 1
#define KEEPER_OLDEST_PROTOCOL 1 /* that the daemon still speaks */

#define KEEPER_PROGRAM "cgsched-keeper"
#define KEEPER_NO_CGROUPS "--no-cgroups" /* its flag to hold tasks by subreapers */
#define KEEPER_CGROUP_NAME "keeper" /* beside TASKS_CGROUP_NAME, in the scheduler's root cgroup */
#define STEP_LEADER_NAME "cgsched-step" /* the parent of a step's command, in /proc/PID/comm */
#define KEEPER_NAME_SIZE 32             /* of an attempt's cgroup, such as "7.2", with its NUL */
/* Of an attempt's cgroup below the tasks' cgroup: "7.2", or with a parent "user-1000/7.2". */
#define KEEPER_PATH_SIZE (2 * KEEPER_NAME_SIZE)

/* From the keeper. A connection begins with a hello, the state of each attempt, and a ready. */
#define KEEPER_HELLO "hello"
#define KEEPER_STATE "state"
#define KEEPER_READY "ready"
#define KEEPER_RECALLED "recalled"

/* To the keeper. */
#define KEEPER_START "start"
#define KEEPER_EXEC "exec"
#define KEEPER_PROCEED "proceed"
#define KEEPER_RECALL "recall"
#define KEEPER_RELEASE "release"
#define KEEPER_LISTEN "listen"
#define KEEPER_QUIT "quit"

/* Keys that there are several of. The value of a descriptor's key is its index in the message. */
#define KEEPER_FD_KEY(i) ((const char *const[]){"fd0", "fd1", "fd2"}[i])
#define KEEPER_PATH_KEY(i) ((const char *const[]){"path0", "path1", "path2"}[i])
#define KEEPER_LOG_KEY(i) ((const char *const[]){"log0", "log1", "log2"}[i])
#define KEEPER_SPARE_KEY(i) ((const char *const[]){"spare0", "spare1", "spare2"}[i])
#define KEEPER_HELD_KEY(i) ((const char *const[]){"held0", "held1", "held2"}[i])
#define KEEPER_HELD 3
/* In a start's "fds", each key is the number that the task gets a descriptor at, or this one: */
#define KEEPER_TTY_KEY "tty" /* its controlling terminal; not left open in the task */

/* The main process writes this note on its tree before anything else. So an empty tree
 * without it never ran its command, whatever became of the keeper. */
#define BIRTH_ATTRIBUTE "user.cgsched.birth"

typedef struct Birth {
    int64_t pid;
    usec_t boottime, monotonic, realtime;
} Birth;

/* A note of one byte, which the daemon writes once the tree got SIGTERM. Its processes
 * then have their grace time, even if the main process ends first. */
#define TERMINATED_ATTRIBUTE "user.cgsched.terminated"
