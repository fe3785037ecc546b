/* A hook job is a set of tasks for which hooks are due: those of one cancel (pre-kill, then
 * post-kill), or those that ended in one turn (on-end). It is stored until its hooks have run. */
#pragma once

#include <jansson.h>

#include "daemon/config/settings.h"
#include "daemon/core/core.h"
#include "daemon/core/hold.h"
#include "daemon/exec/runner.h"

typedef struct HookJob {
    uint64_t number; /* of its extra in the store */
    Hook hook;
    CancelTable table; /* for on-end, `was` is the state in which they ended */
    size_t row;        /* the tasks from this row on have yet to be described */
    TaskId next;       /* and from this id of that row, if not 0 */
    json_t *described; /* an array, for the hook's next run */
    Hold hold;         /* on its tasks, so that they can be described */
    Link link;
} HookJob;

HookJob *hook_job_new(uint64_t number, Hook hook);
void hook_job_free(Core *core, HookJob *job);

static inline bool hook_job_is_described(const HookJob *job) {
    return job->row == job->table.n;
}

/* Describes up to `most` more tasks, and returns how many. */
size_t hook_job_describe(HookJob *job, Core *core, Runner *runner, size_t most);

/* Saves the tasks that the hook has yet to get. A cancel's are all saved, as post-kill needs them
 * again. */
void hook_job_save(const HookJob *job, Dict *ret);
HookJob *hook_job_load(uint64_t number, const Dict *saved);
