#include "daemon/core/gpu-growth.h"

#include "daemon/core/attempt.h"
#include "daemon/core/oversight.h"
#include "daemon/core/task.h"
#include "daemon/sched/caps.h"
#include "daemon/sched/forecast.h"

/* A share grows once the peak is within this part of it. */
#define GROWS_WITHIN_PART 10

static size_t gpu_of(const Attempt *attempt) {
    return (size_t)__builtin_ctzll(attempt->gpu_mask);
}

uint64_t attempt_gpu_reservation(const Core *core, const Attempt *attempt) {
    if (attempt->gpu_mask == 0)
        return 0;
    return core->machine.gpus[gpu_of(attempt)].memory * attempt->gpu_share / MILLI;
}

static uint64_t share_free_for(const Core *core, const Attempt *attempt) {
    const Spec *spec = attempt->task->spec;
    const Grant one = {.amounts.of[RESOURCE_GPUS] = 1, .borrowed = attempt_grant(attempt).borrowed};
    uint64_t free = saturating_sub(MILLI, pool_load(core, BASIS_COMMITTED).gpus[gpu_of(attempt)]);
    CAP_FOREACH (cap, spec->batch->owner, spec->queue) {
        uint64_t limit = cap->limit.of[RESOURCE_GPUS];
        if (limit > 0 && cap_part(cap, &one).of[RESOURCE_GPUS] > 0)
            free =
                MIN(free, saturating_sub(limit, cap_use(cap, BASIS_COMMITTED).of[RESOURCE_GPUS]));
    }
    return free;
}

static void set_share(Core *core, Attempt *attempt, uint64_t share) {
    attempt_count(core, attempt, -1);
    attempt->allocated.of[RESOURCE_GPUS] = attempt->gpu_share = (uint32_t)share;
    attempt_count(core, attempt, 1);
    task_touch(core, attempt->task);
    attempt_update(core, attempt);
}

/* Nothing can slow a task that is over its share, so it cannot wait for room. One in the foreground
 * cannot run again either, and is left alone. */
void core_attempt_gpu_measured(Core *core, Attempt *attempt, uint64_t peak) {
    const Spec *spec = attempt->task->spec;
    uint64_t held = attempt_gpu_reservation(core, attempt);
    attempt->gpu_peak = peak;
    if (!spec->gpu_mem_auto || held == 0 || held >= spec->gpu_mem || peak > spec->gpu_mem ||
        peak <= held - held / GROWS_WITHIN_PART)
        return;

    uint64_t size = core->machine.gpus[gpu_of(attempt)].memory;
    uint64_t wanted = DIV_ROUND_UP(MIN(peak + peak / 2, spec->gpu_mem) * MILLI, size);
    uint64_t granted = MIN(wanted, attempt->gpu_share + share_free_for(core, attempt));
    if (granted > attempt->gpu_share && granted * size / MILLI >= peak)
        set_share(core, attempt, granted);
    else if (peak > held && !spec->foreground && attempt->stop == STOP_NONE &&
             attempt->leaving == PREEMPT_NEVER) {
        attempt->has_outgrown_gpu = true;
        attempt->yielding = PREEMPT_REQUEUE;
        attempt->victim_of = 0;
        attempt_yield(core, attempt);
    }
}

/* A refused allocation looks like any other error, so a task that fails where one may have been
 * refused gets one more run, with all that it may have. */
uint64_t plan_gpu_growth(const Core *core, const Task *task, const Attempt *attempt,
                         const Ending *ending, Dict *changes) {
    const Spec *spec = task->spec;
    Reason reason = task->outcome.reason;
    uint64_t held = attempt_gpu_reservation(core, attempt), peak = attempt->gpu_peak;
    uint64_t largest = pool_largest_gpu(&core->machine, spec->need.unfit_gpus);
    bool ran_out = reason == REASON_OOM && ending->passed_gpu_limit;
    if (held == 0 || spec_is_locked(spec, "gpu-mem"))
        return 0;

    if (spec->gpu_mem_auto && held < spec->gpu_mem && spec->gpu_mem_floor < spec->gpu_mem &&
        peak <= spec->gpu_mem) {
        if (attempt->has_outgrown_gpu && reason == REASON_PREEMPTED)
            dict_add_uint(changes, "gpu-mem-floor",
                          MIN(memory_round_up(MAX(2 * held, peak + peak / 2)), spec->gpu_mem));
        else if (ran_out || (reason == REASON_EXIT && ending->may_have_lacked_gpu_memory))
            dict_add_uint(changes, "gpu-mem-floor", spec->gpu_mem);
    } else if (spec->grow && ran_out && MAX(held, spec->gpu_mem) < largest)
        dict_add_uint(changes, "gpu-mem", MIN(2 * MAX(held, spec->gpu_mem), largest));
    return changes->bytes.size > 0 ? held : 0;
}

void describe_auto_gpu_memory(const Core *core, const Spec *spec, const Attempt *attempt,
                              Dict *out) {
    if (!spec->gpu_mem_auto || (!attempt && !spec->runqueue))
        return;
    _cleanup_dict_ Dict item = {0};
    const Evidence evidence = attempt ? attempt->gpu_evidence
                                      : profile_gpu_evidence(spec->profile, spec->need.gpu_memory);
    uint64_t held = attempt ? attempt_gpu_reservation(core, attempt) : 0;
    /* A share is rounded up to a thousandth of its GPU, which is no growth. */
    bool has_grown =
        held > evidence.reserved && held - evidence.reserved > held / attempt->gpu_share;
    dict_add_uint(&item, "reserved", has_grown ? held : evidence.reserved);
    dict_add_uint(&item, "initial", evidence.reserved);
    dict_add_uint(&item, "runs", evidence.n_runs);
    if (evidence.n_runs > 0)
        dict_add_uint(&item, "largest", evidence.largest);
    if (spec->gpu_mem_floor > 0)
        dict_add_uint(&item, "floor", spec->gpu_mem_floor);
    dict_add_dict(out, "auto_gpu_memory", &item);
}
