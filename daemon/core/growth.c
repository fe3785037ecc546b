#include "daemon/core/growth.h"

#include "daemon/core/admission.h"
#include "daemon/core/attempt.h"
#include "daemon/core/gpu-growth.h"
#include "daemon/core/oversight.h"
#include "daemon/core/profiles.h"
#include "daemon/core/steer.h"
#include "daemon/core/task.h"
#include "daemon/sched/caps.h"
#include "daemon/sched/forecast.h"
#include "protocol/options.h"

/* A need has settled when it has grown by no more than this over such a time, and the task is
 * old enough to have begun its work. */
#define SETTLING_AGE (USEC_PER_SEC * 7 / 4)
#define SETTLING_TIME (USEC_PER_SEC * 3 / 4)
#define SETTLED_PART 16
#define SETTLED_SLACK ((uint64_t)256 << 10)

static uint64_t memory_free_for(const Core *core, const Attempt *attempt, Basis basis) {
    const Spec *spec = attempt->task->spec;
    const Grant one = {.amounts.of[RESOURCE_MEMORY] = 1,
                       .borrowed = attempt_grant(attempt).borrowed};
    uint64_t free = saturating_sub(core->machine.total.of[RESOURCE_MEMORY],
                                   pool_load(core, basis).amounts.of[RESOURCE_MEMORY]);
    CAP_FOREACH (cap, spec->batch->owner, spec->queue) {
        uint64_t limit = cap->limit.of[RESOURCE_MEMORY];
        if (limit > 0 && cap_part(cap, &one).of[RESOURCE_MEMORY] > 0)
            free = MIN(free, saturating_sub(limit, cap_use(cap, basis).of[RESOURCE_MEMORY]));
    }
    return free;
}

/* It grows before the need has reached it, so that the task is not slowed. A task that has passed
 * it is slowed by the kernel, and may wait so for tasks that are leaving; one in the foreground,
 * which cannot run again, for any. */
static void follow_need(Core *core, Attempt *attempt) {
    const Spec *spec = attempt->task->spec;
    uint64_t need = attempt->needed_memory, held = attempt->memory;
    if (need <= held - held / GROWS_WITHIN_PART || held >= spec->mem)
        return;

    uint64_t wanted = MIN(memory_round_up(need + need / 2), spec->mem);
    uint64_t granted = MIN(wanted, held + memory_free_for(core, attempt, BASIS_COMMITTED));
    need = MIN(need, spec->mem);
    if (granted > held && granted >= need) {
        attempt->memory = granted;
        attempt_add_effect(core, attempt, EFFECT_LIMIT);
        task_touch(core, attempt->task);
        attempt_update(core, attempt);
    } else if (need > held + memory_free_for(core, attempt, BASIS_LATER) && !spec->foreground &&
               attempt->stop == STOP_NONE && attempt->leaving == PREEMPT_NEVER) {
        attempt->has_outgrown = true;
        attempt->yielding = PREEMPT_REQUEUE;
        attempt->victim_of = 0;
        attempt_yield(core, attempt);
    }
}

static bool note_settling(const Core *core, Attempt *attempt) {
    uint64_t steady = attempt->steady_memory;
    if (attempt->steady_since == 0 ||
        attempt->needed_memory > steady + steady / SETTLED_PART + SETTLED_SLACK) {
        attempt->steady_memory = attempt->needed_memory;
        attempt->steady_since = core->now.monotonic;
    }
    return core->now.monotonic >=
           MAX(attempt->steady_since + SETTLING_TIME, attempt->started.monotonic + SETTLING_AGE);
}

void core_attempt_measured(Core *core, Attempt *attempt, uint64_t needed_memory) {
    if (!attempt->profile || attempt->prefetched)
        return;
    profile_count(core, attempt, -1);
    attempt->needed_memory = needed_memory;
    profile_count(core, attempt, 1);
    profile_note_need(core, attempt, note_settling(core, attempt));
    if (attempt->task->spec->mem_auto)
        follow_need(core, attempt);
    core_settle(core);
}

static void add_doubled(const Spec *spec, const char *key, uint64_t limit, uint64_t most,
                        Dict *changes) {
    if (limit > 0 && limit < most && !spec_is_locked(spec, key))
        dict_add_uint(changes, key, MIN(saturating_add(limit, limit), most));
}

static void plan_growth(const Core *core, const Task *task, const Attempt *attempt,
                        const Ending *ending, Dict *changes) {
    const Spec *spec = task->spec;
    Reason reason = task->outcome.reason;
    /* One that was warned of its time limit and then failed has presumably saved its state. A
     * timeout with a message is for another cause, such as an idle GPU. */
    bool ran_out_of_time =
        (reason == REASON_TIMEOUT && !attempt->stop_message) ||
        (attempt->warned_of > 0 && (reason == REASON_EXIT || reason == REASON_SIGNAL));
    if (reason == REASON_OOM && ending->passed_own_limit) {
        add_doubled(spec, "mem", spec->mem,
                    queue_most_memory(core, spec->batch->owner, spec->queue), changes);
        if (spec->mem_auto && changes->bytes.size > 0) {
            dict_add_bool(changes, "mem-auto", true);
            dict_add_uint(changes, "mem-floor", dict_get_uint(changes, "mem", 0));
        }
    } else if (ran_out_of_time)
        add_doubled(spec, "time", spec->time,
                    spec->queue->max.time ?: (usec_t)option_find("time")->max, changes);
}

bool task_grow(Core *core, Task *task, const Attempt *attempt, const Ending *ending) {
    _cleanup_dict_ Dict changes = {0};
    _cleanup_ids_ Ids changed = {0};
    const Spec *spec = task->spec;
    uint64_t need = MAX(attempt->needed_memory, task->outcome.usage.needed_memory);
    /* The kernel may kill one that is within its limit, when others have filled the pool. */
    bool lost_to_pool = spec->mem_auto && task->outcome.reason == REASON_OOM &&
                        !ending->passed_own_limit && !ending->passed_gpu_limit &&
                        attempt->memory < spec->mem;
    if (spec->foreground)
        return false;

    if (lost_to_pool || (attempt->has_outgrown && task->outcome.reason == REASON_PREEMPTED))
        dict_add_uint(&changes, "mem-floor",
                      MIN(memory_round_up(MAX(attempt->memory * 2, need + need / 2)), spec->mem));
    else if (spec->grow)
        plan_growth(core, task, attempt, ending, &changes);
    uint64_t gpu_memory =
        changes.bytes.size == 0 ? plan_gpu_growth(core, task, attempt, ending, &changes) : 0;
    if (changes.bytes.size == 0)
        return false;

    Dict *detail = &task_extra(task)->detail;
    if (gpu_memory > 0)
        dict_add_uint(detail, "grew_from_gpu_memory", gpu_memory);
    else if (dict_has(&changes, "time"))
        dict_add_double(detail, "grew_from_time", usec_to_seconds(spec->time));
    else
        dict_add_uint(detail, "grew_from_memory",
                      dict_has(&changes, "mem") ? spec->mem : attempt->memory);
    core_set(core, &(Ids){.ranges = &(IdRange){attempt->id, attempt->id}, .n = 1}, &changes, NULL,
             &changed);
    return true;
}

void describe_auto_memory(const Spec *spec, const Attempt *attempt, Dict *out) {
    _cleanup_dict_ Dict item = {0};
    uint64_t reserved = attempt ? attempt->memory : spec->need.amounts.of[RESOURCE_MEMORY];
    if (!spec->mem_auto || (!attempt && !spec->runqueue))
        return;
    const Evidence evidence = attempt ? attempt->evidence
                                      : (Evidence){profile_n_runs(spec->profile),
                                                   profile_largest(spec->profile), reserved};
    dict_add_uint(&item, "reserved", reserved);
    dict_add_uint(&item, "initial", evidence.reserved);
    dict_add_uint(&item, "runs", evidence.n_runs);
    if (evidence.n_runs > 0)
        dict_add_uint(&item, "largest", evidence.largest);
    if (spec->mem_floor > 0)
        dict_add_uint(&item, "floor", spec->mem_floor);
    dict_add_dict(out, "auto_memory", &item);
}
