#include "daemon/query/explain-ready.h"

#include "daemon/core/drains.h"
#include "daemon/sched/hold-back.h"
#include "daemon/sched/pressure.h"

static void explain_drain(const char *reason, Buffer *out) {
    buffer_printf(out, " is drained%s%s", reason && *reason ? ": " : "", reason ?: "");
}

static uint64_t free_gpus(const Core *core, const Need *need) {
    uint64_t n_whole = 0, largest_share = 0;
    for (size_t i = 0; i < core->machine.n_gpus; i++) {
        if (core->machine.gpus[i].foreign || core->machine.gpus[i].drained ||
            (need->unfit_gpus >> i & 1))
            continue;
        n_whole += core->load.gpus[i] == 0;
        largest_share = MAX(largest_share, saturating_sub(MILLI, core->load.gpus[i]));
    }
    return MAX(n_whole * MILLI, largest_share);
}

/* Nothing is reserved for a need that cannot fit beside such tasks, so others keep passing it. */
static void explain_indefinite(const Core *core, Resource resource, Buffer *out) {
    const Attempt *largest = NULL;
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (attempt->held_indefinitely &&
            attempt->allocated.of[resource] > (largest ? largest->allocated.of[resource] : 0))
            largest = attempt;
    if (!largest)
        return;
    buffer_printf(out, "; task %" PRIu64 ", which %s, is in its way with ", largest->id,
                  largest->paused        ? "is paused"
                  : largest->stuck       ? "does not die"
                  : largest->n_waits > 0 ? "waits for other tasks"
                                         : "is an actor's worker");
    pool_describe(&core->machine, resource, largest->allocated.of[resource], out);
}

/* Names a drained GPU, with `only_idle` one that has no task. Returns whether there is one. */
static bool explain_drained_gpu(const Core *core, bool only_idle, Buffer *out) {
    for (size_t i = 0; i < core->machine.n_gpus; i++) {
        const Gpu *gpu = &core->machine.gpus[i];
        if (!gpu->drained || (only_idle && core->load.gpus[i] > 0))
            continue;
        buffer_printf(out, "; GPU %zu", i);
        explain_drain(gpu_drain_reason(core, gpu->uuid), out);
        return true;
    }
    return false;
}

static void explain_shortage(const Core *core, const Need *need, Resource resource, Buffer *out) {
    const Machine *machine = &core->machine;
    uint64_t left = resource == RESOURCE_GPUS ? free_gpus(core, need)
                                              : saturating_sub(machine->total.of[resource],
                                                               core->load.amounts.of[resource]);
    buffer_puts(out, "needs ");
    pool_describe_need(machine, need, resource, out);
    if (resource >= RESOURCE_COUNTED)
        buffer_printf(out, ", %" PRIu64 " free", left);
    else
        buffer_printf(out, ", %s free",
                      (resource == RESOURCE_MEMORY ? format_size(left) : format_milli(left)).text);

    Resource never = pool_shortage(machine, &(Load){0}, need, false);
    Resource held = pool_shortage(machine, &core->held_indefinitely, need, false);
    if (never == RESOURCE_GPUS && machine->gpu_fault)
        buffer_printf(out, "; %.*s", (int)strcspn(machine->gpu_fault, "\n"), machine->gpu_fault);
    else if (never != RESOURCE_COUNT) {
        if (never != RESOURCE_GPUS || !explain_drained_gpu(core, false, out))
            buffer_puts(out, "; that is more than the pool now has");
    } else if (pool_shortage(machine, &core->load, need, false) != resource)
        buffer_puts(out, "; a process outside cgsched uses a GPU");
    else if (held != RESOURCE_COUNT)
        explain_indefinite(core, held, out);
    else if (resource == RESOURCE_GPUS)
        explain_drained_gpu(core, true, out);
}

static void explain_cap(const Core *core, const Need *need, CapShortage capped, Buffer *out) {
    const Cap *cap = capped.cap;
    bool is_full =
        cap_use(cap, BASIS_COMMITTED).of[capped.resource] >= cap->limit.of[capped.resource];
    if (!is_full) {
        buffer_puts(out, "needs ");
        pool_describe_need(&core->machine, need, capped.resource, out);
        buffer_puts(out, ", and ");
    }
    if (cap->kind == CAP_USER)
        buffer_puts(out, "its owner");
    else
        buffer_printf(out, "%s '%s'", cap->kind == CAP_GROUP ? "group" : "queue", cap->name);
    buffer_printf(out, " %s %s cap of ", is_full ? "is at" : "has too little left of",
                  cap->kind == CAP_USER ? "their" : "its");
    cap_describe_limit(&core->machine, capped, out);
}

static bool explain_booking(const Core *core, const Spec *spec, Buffer *out) {
    _cleanup_vector_ Outlook outlook = {0};
    usec_t now = core->now.realtime;
    outlook_build(core, &outlook);
    const Load load = pool_load(core, BASIS_COMMITTED);
    const Booking *booking = outlook_conflict(core, &outlook, &load, spec, &spec->need, now);
    if (!booking)
        return false;
    /* A task that would wait without the booking too is told of what it lacks. */
    if (booking->from <= now && !booking_is_whole(booking) &&
        pool_shortage(&core->machine, &load, &spec->need, true) != RESOURCE_COUNT)
        return false;
    if (booking->from <= now)
        buffer_printf(out, "booking %" PRIu64 " holds what it needs for another %s", booking->id,
                      format_duration(booking->until - now).text);
    else
        buffer_printf(out, "it could still run when booking %" PRIu64 " begins in %s, as %s",
                      booking->id, format_duration(booking->from - now).text,
                      spec->need.time_limit > 0 ? "its time limit is longer" : "it has no --time");
    if (booking->reason)
        buffer_printf(out, " (%s)", booking->reason);
    return true;
}

/* What keeps it from starting however much is free. */
static bool explain_bar(const Core *core, const Spec *spec, Buffer *out) {
    const Batch *batch = spec->batch;
    const Need *need = &spec->need;
    if (batch->owner->suspension)
        buffer_append(out, batch->owner->suspension, strcspn(batch->owner->suspension, "\n"));
    else if (core->drained) {
        buffer_puts(out, "the scheduler");
        explain_drain(core->drain_reason, out);
    } else if (core->obstacle && executor_traits[need->executor_kind].runs_command)
        buffer_puts(out, core->obstacle);
    else if (owner_waits_for_disk(batch->owner, need))
        buffer_printf(out,
                      "its owner's disk quota of %s is used up; make room with 'cgsched clean'",
                      format_size(batch->owner->ledger.limit[QUOTA_DISK]).text);
    else if (spec_is_queued_work(spec) && !spec->queue->is_defined)
        buffer_printf(out, "the settings no longer have its queue '%s'; move it with set --queue",
                      spec->queue->name);
    else if (spec_is_queued_work(spec) && spec->queue->drain_reason) {
        buffer_printf(out, "queue '%s'", spec->queue->name);
        explain_drain(spec->queue->drain_reason, out);
    } else if (batch->max_running > 0 && batch->n_attempts >= batch->max_running)
        buffer_printf(out, "its submit may run only %" PRIu32 " at once", batch->max_running);
    else if (need->missing)
        buffer_puts(out, "needs a counted resource that the settings no longer have");
    else
        return explain_booking(core, spec, out);
    return true;
}

static bool explain_held_back(const Core *core, Spec *spec, Buffer *out) {
    /* This search changes nothing in the core. */
    _cleanup_(search_clear) Search search = search_new((Core *)core);
    const HeldBack held = spec->runqueue ? held_back_from(&search, spec) : (HeldBack){0};
    const Cap *cap = held.shortage.cap;
    if (!cap)
        return false;
    if (cap->kind == CAP_USER)
        buffer_puts(out, "what is left of its owner's cap");
    else
        buffer_printf(out, "what is left of the cap of %s '%s'",
                      cap->kind == CAP_GROUP ? "group" : "queue", cap->name);
    buffer_printf(out, " is held for task %" PRIu64, task_id(spec_first_ready(held.spec)));
    return true;
}

/* The first tasks of a spec have its claims. */
static bool is_claimant(const Task *task) {
    const Spec *spec = task->spec;
    const Link *link = spec->ready.next;
    for (uint32_t i = 0; i < spec->n_claims && link != &spec->ready; i++, link = link->next)
        if (link == &task->link)
            return true;
    return false;
}

static void explain_memory(const Core *core, const Spec *spec, Buffer *out) {
    MemoryVerdict verdict = memory_verdict(core, spec);
    uint64_t need = expected_need(spec->profile);
    if (verdict == MEMORY_UNKNOWN_KIND) {
        buffer_puts(out, "waits to see how much memory its siblings take");
        return;
    }
    if (verdict == MEMORY_POOL_SHORT)
        buffer_printf(out, "waits for memory: running tasks use %s",
                      format_size(core->memory_use.measured + core->memory_use.pending).text);
    else
        buffer_printf(out, "waits for memory: the machine has %s available%s",
                      format_size(core->machine_memory.available).text,
                      verdict == MEMORY_STALLING ? ", and processes are stalling" : "");
    if (need > 1)
        buffer_printf(out, "; tasks like it took %s", format_size(need).text);
    buffer_puts(out, "; --mem would reserve it instead");
}

void explain_ready(const Core *core, const Task *task, Buffer *out) {
    const Spec *spec = task->spec, *reserved = core->reservation.spec;
    const Need *need = &spec->need;
    const Grant wanted = need_grant(core, spec, need);
    Resource lacking = pool_shortage(&core->machine, &core->load, need, true);
    CapShortage capped = caps_shortage(spec->batch->owner, spec->queue, &wanted, BASIS_COMMITTED);

    /* A cap is the better reason, unless the task would borrow past it once there is room. */
    bool may_borrow = capped.cap && capped.cap->kind != CAP_QUEUE &&
                      spec_preempt_mode(spec) != PREEMPT_NEVER &&
                      (borrowable(spec_preempt_mode(spec)) >> capped.resource & 1);

    if (!is_claimant(task) && explain_bar(core, spec, out))
        return;
    if (spec->in_pool && spec->runqueue && !spec->runqueue->owner)
        buffer_printf(out, "worker pool '%s' runs as many calls as its --max-running allows",
                      spec->actor);
    else if (is_claimant(task))
        buffer_puts(out, "waits for the tasks that it pre-empts to make room");
    else if (lacking != RESOURCE_COUNT && (!capped.cap || may_borrow))
        explain_shortage(core, need, lacking, out);
    else if (capped.cap && !(may_borrow && (reserved || core->claims.n > 0)))
        explain_cap(core, need, capped, out);
    else if (need->executor_kind == EXECUTOR_ACTOR)
        buffer_printf(out, "waits for a worker of '%s'", spec->actor);
    else if (executor_traits[need->executor_kind].is_remote)
        buffer_printf(out, "%" PRIu64 " tasks are on the cluster already", core->n_remote);
    else if (memory_verdict(core, spec) != MEMORY_SUFFICES)
        explain_memory(core, spec, out);
    else if (reserved && reserved != spec)
        buffer_printf(out, "what is free is held for task %" PRIu64,
                      task_id(spec_first_ready(reserved)));
    else if (core->claims.n > 0 || core->n_suspended > 0)
        buffer_puts(out, "what is free is held for an earlier task");
    else if (!explain_held_back(core, task->spec, out))
        buffer_puts(out, "next in line");
}
