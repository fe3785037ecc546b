#include "daemon/query/explain-ready.h"

#include "daemon/sched/search.h"

static void explain_drain(const char *reason, Buffer *out) {
    buffer_printf(out, " is drained%s%s", reason && *reason ? ": " : "", reason ?: "");
}

static uint64_t free_gpus(const Core *core) {
    uint64_t n_whole = 0, largest_share = 0;
    for (size_t i = 0; i < core->machine.n_gpus; i++) {
        if (core->machine.gpus[i].foreign || core->machine.gpus[i].drained)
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

static void explain_too_large(const Machine *machine, Resource resource, Buffer *out) {
    for (size_t i = 0; resource == RESOURCE_GPUS && i < machine->n_gpus; i++)
        if (machine->gpus[i].drained) {
            buffer_printf(out, "; GPU %zu is drained", i);
            return;
        }
    buffer_puts(out, "; that is more than the pool now has");
}

static void explain_shortage(const Core *core, const Need *need, Resource resource, Buffer *out) {
    const Machine *machine = &core->machine;
    uint64_t left = resource == RESOURCE_GPUS ? free_gpus(core)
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
    if (never != RESOURCE_COUNT)
        explain_too_large(machine, never, out);
    else if (pool_shortage(machine, &core->load, need, false) != resource)
        buffer_puts(out, "; a process outside cgsched uses a GPU");
    else if (held != RESOURCE_COUNT)
        explain_indefinite(core, held, out);
}

static void explain_cap(const Core *core, CapShortage capped, Buffer *out) {
    if (capped.cap->kind == CAP_USER)
        buffer_puts(out, "its owner is at their cap of ");
    else
        buffer_printf(out, "%s '%s' is at its cap of ",
                      capped.cap->kind == CAP_GROUP ? "group" : "queue", capped.cap->name);
    cap_describe_limit(&core->machine, capped, out);
}

static bool explain_booking(const Core *core, const Spec *spec, Buffer *out) {
    _cleanup_vector_ Outlook outlook = {0};
    usec_t now = core->now.realtime;
    outlook_build(core, &outlook);
    const Booking *booking = outlook_conflict(core, &outlook, spec, &spec->need, now);
    if (!booking)
        return false;
    if (booking->from <= now)
        buffer_printf(out, "booking %" PRIu64 " holds what it needs for another %s", booking->id,
                      format_duration(booking->until - now).text);
    else
        buffer_printf(out, "it could still run when booking %" PRIu64 " begins in %s, as %s",
                      booking->id, format_duration(booking->from - now).text,
                      spec->need.time_limit > 0 ? "its --time is longer" : "it has no --time");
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

void explain_ready(const Core *core, const Task *task, Buffer *out) {
    const Spec *spec = task->spec, *reserved = core->reservation.spec;
    const Need *need = &spec->need;
    const Grant wanted = need_grant(&core->machine, spec, need);
    Resource lacking = pool_shortage(&core->machine, &core->load, need, true);
    CapShortage capped = caps_shortage(spec->batch->owner, spec->queue, &wanted, BASIS_COMMITTED);

    if (explain_bar(core, spec, out))
        return;
    if (spec->n_claims > 0 && task == spec_first_ready(spec))
        buffer_puts(out, "waits for the tasks that it pre-empts to make room");
    else if (lacking != RESOURCE_COUNT && !(capped.cap && capped.resource == CAP_RUNNING))
        explain_shortage(core, need, lacking, out);
    else if (capped.cap)
        explain_cap(core, capped, out);
    else if (need->executor_kind == EXECUTOR_ACTOR)
        buffer_printf(out, "waits for a worker of '%s'", spec->actor);
    else if (executor_traits[need->executor_kind].is_remote)
        buffer_printf(out, "%" PRIu64 " tasks are on the cluster already", core->n_remote);
    else if (reserved && reserved != spec)
        buffer_printf(out, "what is free is held for task %" PRIu64,
                      task_id(spec_first_ready(reserved)));
    else if (core->claims.n > 0 || core->n_suspended > 0)
        buffer_puts(out, "what is free is held for an earlier task");
    else
        buffer_puts(out, "next in line");
}
