/* The runner carries out the core's effects (start, signal, kill and so on) through the
 * executors, and tells the core what became of each attempt. */
#pragma once

#include "daemon/exec/executor.h"
#include "daemon/files/data.h"
#include "protocol/location.h"

/* For Outcome.ended_at: it ended at an unknown time before this daemon started. */
#define ENDED_UNSEEN ((usec_t)1)

typedef struct RunnerConfig {
    Loop *loop;
    Data *data;
    const Location *location;
    const struct Gpus *gpus;
    bool shared; /* tasks run as their submitters */
} RunnerConfig;

/* It makes the executors for calls and for puts itself. The core comes later, as
 * the local executor must first say what the machine has. */
int runner_new(const RunnerConfig *config, Runner **ret, Error *error);
void runner_set_core(Runner *runner, Core *core);
/* Takes the executor over. */
void runner_set_executor(Runner *runner, ExecutorKind kind, Executor *executor);
/* NULL if the kind has none. */
Executor *runner_executor(const Runner *runner, ExecutorKind kind);
/* Leaves all attempts running. Comes before core_free(). */
void runner_free(Runner *runner);

/* For Policy.check. A kind that has no executor is refused. */
int runner_check(Runner *runner, const Spec *spec, Error *error);

/* Once, right after the store is restored and before any timer fires: carries out EFFECT_ADOPT.
 * `last_seen` is what runner_describe_running() gave an earlier daemon last; it may be empty. */
void runner_adopt(Runner *runner, const Dict *last_seen);
/* Adds the time and what the running attempts have used, to be stored in case of a power cut. */
void runner_describe_running(Runner *runner, Dict *ret);
/* Before each write: has the executors prepare the attempts that are about to start. */
void runner_prepare(Runner *runner);
/* After each write: carries out the effects. If the write failed, only those that must work
 * without it: signals, freezes and kills. */
void runner_apply(Runner *runner, bool stored);
/* Releases the attempts whose ends are stored. It comes last in a turn of the loop, so that no
 * start or reply waits for it. */
void runner_release(Runner *runner);

/* These two are the operations of executor.h, for an attempt of EXECUTOR_LOCAL that runs. `request`
 * is that of an Exec, and `user` is who sent it. */
int runner_exec(Runner *runner, Attempt *attempt, const Dict *request, const Credentials *user,
                Error *error);
int runner_begin_step(Runner *runner, Attempt *attempt, uint64_t *ret_number, Error *error);

/* `ret` starts zeroed; the caller clears ret->detail. */
void runner_inspect(Runner *runner, const Attempt *attempt, bool measure, Inspection *ret);
