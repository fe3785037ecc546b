/* What the runner shares with the two executors that it makes itself. */
#pragma once

#include "daemon/exec/runner.h"
#include "daemon/files/file-job.h"

typedef struct Pipes Pipes;

typedef enum Stage {
    STAGE_NEW,     /* its start has yet to be stored */
    STAGE_STAGING, /* its inputs are being checked */
    STAGE_HANDED,  /* its executor has it */
    STAGE_SEALING, /* its result, or for a worker that has ended, its last call's */
    STAGE_ENDED,
} Stage;

/* An attempt's way through the runner; attempt->run. */
typedef struct Execution {
    Runner *runner;
    Attempt *attempt;
    Stage stage;
    bool adopted;
    unsigned leftovers; /* of Leftover */
    FileKey spare;      /* logs that it may not have taken over yet; or zeroed */
    FileJob *file_job;  /* or NULL */
    Pipes *pipes;       /* a worker's; or NULL */

    usec_t seen_at;   /* of one that was adopted: when an earlier daemon last knew it to run */
    Usage seen_usage; /* and what it had used by then */

    /* How it ended, while that waits to be told. */
    Outcome outcome;
    char *message;
    Dict detail;

    Timer retry; /* of its start */
    Link link;   /* among all */
    Link again;  /* while it waits to be started once more, or to be released */
} Execution;

typedef struct Due {
    Attempt *attempt;
    unsigned effects;
} Due;

struct Runner {
    RunnerConfig config;
    Core *core;
    Executor *executors[EXECUTOR_KIND_COUNT];
    Link executions;
    Link unstarted, restarting; /* of Flight: to be prepared, and then to be started */
    Link spent;                 /* of Flight: they have run, and their ends are stored */
    VECTOR(Due) due;
    Timer wake;
};

static inline Executor *execution_executor(const Execution *execution) {
    return execution->runner->executors[execution->attempt->executor_kind];
}

Execution *execution_new(Runner *runner, Attempt *attempt);
void execution_free(Execution *execution);
void execution_start(Execution *execution);
void execution_control(Execution *execution, unsigned effects);
/* Gives back an attempt that has not begun. */
void execution_abandon(Execution *execution);
/* Tries the start again later if `r` is a passing shortage; otherwise fails it with the error. */
void execution_fail_start(Execution *execution, int r, const Error *error);
/* Ends an attempt that has no outcome of its own. */
void execution_fail(Execution *execution, Reason reason, const char *message);
/* Ends an attempt well once `file_job`, which has this for its `done`, has sealed its result. */
void execution_on_sealed(void *userdata, int r, const Result *result, const Error *error);
void execution_await_seal(Execution *execution, FileJob *file_job);

/* Gives the flights that were adopted their `seen_at` and `seen_usage`. */
void runner_recall_seen(Runner *runner, const Dict *last_seen);

/* The loop takes another turn before it sleeps. */
void runner_wake(Runner *runner);

/* For an executor without state of its own. */
Executor *executor_new(Runner *runner, const ExecutorOps *ops);
void executor_free(Executor *executor);

Executor *put_executor_new(Runner *runner);
