/* An execution is the runner's state for one attempt. This file makes and ends them;
 * execution-start.h starts them. Only files in this folder use either. */
#pragma once

#include "daemon/exec/actor/pipes.h"
#include "daemon/exec/freshness.h"
#include "daemon/exec/runner.h"
#include "daemon/files/file-job.h"
#include "daemon/loop/child.h"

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
    FileJob *file_job;    /* or NULL */
    Pipes *pipes;         /* a worker's; or NULL */
    Freshness *freshness; /* from its start to its end, if it declares files; or NULL */
    bool has_relocked;    /* its outputs, under their real paths */
    Child *note_writer;   /* see timeout-note.h; or NULL */
    bool has_answered;    /* of a worker: some call, since this daemon started */

    usec_t seen_at;   /* if adopted: when an earlier daemon last knew it to run */
    Usage seen_usage; /* and what it had used by then */

    /* How it ended, kept during STAGE_SEALING. */
    Outcome outcome;
    bool passed_own_limit, passed_gpu_limit;
    char *message;
    Dict detail;
    bool is_up_to_date;
    Result result; /* while its success is being recorded */
    bool has_result;

    /* Of a call: until its worker's spares have become its logs. */
    Timer logs_timer;
    usec_t logs_delay;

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
    void *outputs; /* see freshness_new() */
    Timer wake;
};

static inline Executor *execution_executor(const Execution *execution) {
    return execution->runner->executors[execution->attempt->executor_kind];
}

Execution *execution_new(Runner *runner, Attempt *attempt);
void execution_free(Execution *execution);
/* As runner_inspect(). */
void execution_inspect(const Execution *execution, bool measure, Inspection *ret);

/* Gives an attempt that declares files its `freshness`. Returns an attempt whose outputs overlap
 * its own, or NULL. */
const Attempt *execution_hold_outputs(Execution *execution);
/* Ends the attempt as a success without a run, as `earlier` left its outputs as they should be. */
void execution_end_up_to_date(Execution *execution, TaskId earlier);

/* Whether the attempt must no longer start: it was stopped or recalled, or its client has left. */
bool execution_is_called_off(const Execution *execution);
/* Gives an attempt that has not begun back to the core. */
void execution_abandon(Execution *execution);
/* Tries the start again later if `r` is a temporary shortage; otherwise fails it with the error. */
void execution_fail_start(Execution *execution, int r, const Error *error);
/* Ends an attempt that has no exit status. */
void execution_fail(Execution *execution, Reason reason, const char *message);
void execution_end(Execution *execution, const Ending *reported);
/* The same once the draft that its command wrote, if any, has been sealed. */
void execution_seal_and_end(Execution *execution, const Ending *ending);
/* Enters STAGE_SEALING, and keeps the ending until that is over. */
void execution_keep_ending(Execution *execution, const Ending *ending);
/* A worker's call, or a call's worker, if that is in STAGE_SEALING. */
Execution *execution_sealing_partner(const Execution *execution);

/* Ends the attempt as a success once `file_job` has sealed its result. The job's callback must be
 * execution_on_sealed(), or call it. */
void execution_await_seal(Execution *execution, FileJob *file_job);
void execution_on_sealed(void *userdata, int r, const Result *result, const Error *error);

/* Makes the loop take another turn before it sleeps. */
void runner_wake(Runner *runner);
