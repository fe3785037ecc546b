/* Checks whether a task with --reads or --writes is up to date, and records its success.
 *
 * The work is done by cgsched-stamp, as the task's user. So the daemon never opens a path that a
 * user named, and one that hangs stalls only its task. */
#pragma once

#include "daemon/exec/runner.h"

/* An attempt's hold on its outputs, and the request that is under way for it. */
typedef struct Freshness Freshness;

typedef struct FreshnessReply {
    const char *error;  /* the check failed, or an output was not made; or NULL */
    TaskId up_to_date;  /* of a check: the task whose outputs still stand; or 0 */
    StringList changed; /* otherwise, why it must run */
    /* Of a check that was not made: the outputs must first be locked under these paths too. */
    bool relock;
    StringList real_writes;
    const char *doubt; /* of a record: why this success will not count; or NULL */
} FreshnessReply;

/* It is never called from inside the call that names it. */
typedef void (*FreshnessDone)(void *userdata, const FreshnessReply *reply);

/* `local` is the local executor. `outputs` is passed to output_locks_take(), and *ret_rival is what
 * that returns. */
Freshness *freshness_new(const RunnerConfig *config, Executor *local, void **outputs,
                         Attempt *attempt, const Attempt **ret_rival);
/* Accepts NULL. A `done` that is outstanding is not called. */
void freshness_free(Freshness *freshness);

/* The reply can have `relock` only with `may_relock`. */
void freshness_check(Freshness *freshness, const Core *core, bool may_relock, FreshnessDone done,
                     void *userdata);
/* As stamp_request_record(). */
void freshness_record(Freshness *freshness, const Ending *ending, bool is_adopted,
                      FreshnessDone done, void *userdata);
/* Makes a request that is under way end soon, with an error unless it had finished. Accepts NULL.
 */
void freshness_interrupt(Freshness *freshness);
