/* Why a new process could not run its command. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* Where a start failed. The numbers are sent: only append. */
typedef enum StartStep {
    STEP_NONE,
    STEP_CGROUP,
    STEP_FORK,
    STEP_PREPARE,
    STEP_AFFINITY,
    STEP_USER,
    STEP_FOLDER,
    STEP_OPEN,
    STEP_OPEN_LOG,
    STEP_TERMINAL,
    STEP_EXEC,
    STEP_INHERIT,
    STEP_SCRIPT,
    STEP_COUNT,
} StartStep;

/* What such a process writes to the keeper, or to the client of an Exec. It is small enough to be
 * written whole or not at all. That client also learns of the command's end from one: its `step` is
 * STEP_NONE, and its `cause` is the status from wait(). */
typedef struct SetupFailure {
    pid_t pid;
    StartStep step;
    int cause;
    char subject[756]; /* the path or the program, cut short if need be */
} SetupFailure;

/* Appends a message such as "cannot run 'x': ...". Returns a shell's exit code, 126 or 127, if it
 * was the program that could not run; otherwise 0. */
int start_failure_explain(StartStep step, int cause, const char *subject, Buffer *message);
