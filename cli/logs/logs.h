/* What the two halves of `cgsched logs` share: logs.c prints logs as they are now, and
 * follow.c goes on until the tasks have ended. */
#pragma once

#include "cli/args/command.h"
#include "cli/logs/print.h"
#include "cli/output/json.h"
#include "protocol/ids.h"

#define MOST_STREAMS 2

/* The streams of one attempt that are to be printed, in the order of Logs.streams. */
typedef struct TaskLogs {
    Log of[MOST_STREAMS];
} TaskLogs;

typedef struct Logs {
    Invocation *invocation;
    const char *streams[MOST_STREAMS]; /* the second is NULL without --both */
    int64_t tail, attempt;             /* -1 and 0 if not given */
    bool follows;
    LinePrinter printer;
    JsonStream json;
    int code;

    Ids failed;                  /* tasks that failed, but got no hint of their own */
    unsigned hint_checks, hints; /* how many tasks were checked for a hint, and how many got one */
} Logs;

TaskLogs *task_logs_new(uint64_t id);
void task_logs_free(TaskLogs *task);
DEFINE_CLEANUP(TaskLogs *, task_logs_free)

/* These two return a negative errno from the client. */
int logs_open(const Logs *logs, TaskLogs *task, int64_t attempt);
/* Opens the attempt that was asked for, and moves to where --tail says. */
int logs_open_at_tail(const Logs *logs, TaskLogs *task);
/* Prints what is new. `last` says that this attempt's logs will not be read again. */
void logs_print(Logs *logs, TaskLogs *task, bool last);
/* Call it after a task's last output. If that output is empty or the task failed, it prints a
 * hint. */
void logs_hint(Logs *logs, const TaskLogs *task, State state);

int logs_follow(Logs *logs, const Ids *ids);
