/* An execution is the runner's state for one attempt. This file makes and ends them;
 * execution-start.h starts them. Only files in this folder use either. */
#pragma once

#include "daemon/exec/actor/pipes.h"
#include "daemon/exec/runner.h"
#include "daemon/files/file-job.h"

typedef enum Stage {
    STAGE_NEW,     /* its start has yet to be stored */
    STAGE_STAGING, /* its inputs are being checked */
    STAGE_HANDED,  /* its executor has it */
    /* Its result is being stored; for a worker that has ended, that of its last call. */
    STAGE_SEALING,
    STAGE_ENDED,
} Stage;

/* attempt->run points to this. */
typedef struct Execution {
    Runner *runner;
    Attempt *attempt;
    Stage stage;
    bool adopted;
    unsigned leftovers; /* of Leftover: the files to remove at its release */
    /* An earlier attempt whose empty logs were offered to this one, and may still be there; or
     * zeroed. */
    FileKey spare;
    FileJob *file_job; /* or NULL */
    Pipes *pipes;      /* a worker's; or NULL */

    usec_t seen_at;   /* if adopted: when an earlier daemon last knew it to run */
    Usage seen_usage; /* and what it had used by then */

    /* How it ended, kept during STAGE_SEALING. */
    Outcome outcome;
    bool passed_own_limit, passed_gpu_limit;
    char *message;
    Dict detail;

    Timer retry; /* of its start */
    Link link;   /* in Runner.executions */
    Link again;  /* in Runner.unstarted, .restarting or .to_release */
} Execution;

/* Effects that were taken from the core, and are yet to be carried out. */
typedef struct Due {
    Attempt *attempt;
    unsigned effects;
} Due;

struct Runner {
    RunnerConfig config;
    Core *core;
    Executor *executors[EXECUTOR_KIND_COUNT];
    Link executions;
    Link unstarted, restarting; /* of Execution: to be prepared again, and then started again */
    Link to_release;            /* of Execution: they have run, and their ends are stored */
    VECTOR(Due) due;
    Timer wake;
};

static inline Executor *execution_executor(const Execution *execution) {
    return execution->runner->executors[execution->attempt->executor_kind];
}

Execution *execution_new(Runner *runner, Attempt *attempt);
void execution_free(Execution *execution);
/* As runner_inspect(). */
void execution_inspect(const Execution *execution, bool measure, Inspection *ret);

/* Whether the attempt must no longer start: it was stopped or recalled, or its client has left. */
bool execution_is_called_off(const Execution *execution);
/* Gives an attempt that has not begun back to the core. */
void execution_abandon(Execution *execution);
/* Tries the start again later if `r` is a temporary shortage; otherwise fails it with the error. */
void execution_fail_start(Execution *execution, int r, const Error *error);
/* Ends an attempt that has no exit status. */
void execution_fail(Execution *execution, Reason reason, const char *message);

/* Ends the attempt as a success once `file_job` has sealed its result. The job's callback must be
 * execution_on_sealed(), or call it. */
void execution_await_seal(Execution *execution, FileJob *file_job);
void execution_on_sealed(void *userdata, int r, const Result *result, const Error *error);

/* Makes the pipes of an actor's worker, and puts them into its start request. The caller closes
 * the request's descriptors after the start, with execution_close_worker_fds(). */
int execution_open_pipes(Execution *worker, StartRequest *start_request);
void execution_close_worker_fds(const StartRequest *start_request);
/* Sends an actor's worker its call, if it has a new one. */
void execution_send_call(Execution *worker);

/* Makes the loop take another turn before it sleeps. */
void runner_wake(Runner *runner);
