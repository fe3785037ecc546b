#include "daemon/sched/caps.h"

#include "daemon/sched/bookings.h"

void cap_set_limit(Cap *cap, CapAmounts limit) {
    cap->limit = limit;
    cap->has_limit = memcmp(&limit, &(CapAmounts){0}, sizeof(limit)) != 0;
}

CapAmounts cap_part(const Cap *cap, const Grant *grant) {
    CapAmounts part = {.of[CAP_RUNNING] = grant->is_running};
    for (Resource r = 0; r < RESOURCE_COUNTED; r++)
        if (cap->kind == CAP_QUEUE || !(grant->borrowed >> r & 1))
            part.of[r] = grant->amounts.of[r];
    return part;
}

void caps_charge(const Spec *spec, const Grant *grant, Use use, int sign) {
    CAP_FOREACH (cap, spec->batch->owner, spec->queue) {
        const CapAmounts part = cap_part(cap, grant);
        for (unsigned r = 0; r < CAP_SIZE; r++)
            cap->used[use].of[r] += (uint64_t)sign * part.of[r];
        for (Resource r = 0; use == USE_HELD && r < RESOURCE_COUNTED; r++)
            cap->used[USE_BORROWED].of[r] += (uint64_t)sign * (grant->amounts.of[r] - part.of[r]);
    }
}

Grant need_grant(const Core *core, const Spec *like, const Need *need) {
    Grant grant = {need->amounts, .is_running = spec_is_queued_work(like)};
    grant.amounts.of[RESOURCE_GPUS] = pool_least_gpus(&core->machine, need);
    if (core->bookings.n > 0 && open_booking_has_room(core, like->batch->owner->uid, need))
        grant.borrowed = borrowable(spec_preempt_mode(like));
    return grant;
}

static uint64_t on_basis(Basis basis, uint64_t held, uint64_t leaving, uint64_t yieldable,
                         uint64_t claimed) {
    uint64_t later = held - leaving + claimed;
    return basis == BASIS_UNYIELDING ? later - yieldable
           : basis == BASIS_LATER    ? later
                                     : MAX(held, later);
}

CapAmounts cap_use(const Cap *cap, Basis basis) {
    const CapAmounts *used = cap->used;
    CapAmounts use = basis == BASIS_INDEFINITE ? used[USE_INDEFINITE] : (CapAmounts){0};
    for (unsigned r = 0; basis > BASIS_INDEFINITE && r < CAP_SIZE; r++)
        use.of[r] = on_basis(basis, used[USE_HELD].of[r], used[USE_LEAVING].of[r],
                             used[USE_YIELDABLE].of[r], used[USE_CLAIMED].of[r]);
    return use;
}

Load pool_load(const Core *core, Basis basis) {
    if (basis <= BASIS_INDEFINITE)
        return basis == BASIS_INDEFINITE ? core->held_indefinitely : (Load){0};
    Load load = core->load;
    for (Resource r = 0; r < RESOURCE_COUNT; r++)
        load.amounts.of[r] = on_basis(basis, load.amounts.of[r], core->leaving.amounts.of[r],
                                      core->yieldable.amounts.of[r], core->claimed.amounts.of[r]);
    for (size_t i = 0; i < core->machine.n_gpus; i++)
        load.gpus[i] = (uint32_t)on_basis(basis, load.gpus[i], core->leaving.gpus[i],
                                          core->yieldable.gpus[i], core->claimed.gpus[i]);
    return load;
}

CapShortage cap_shortage(const Cap *cap, const CapAmounts *used, const Grant *wanted) {
    const CapAmounts part = cap_part(cap, wanted);
    for (unsigned r = 0; r < CAP_SIZE; r++)
        if (cap->limit.of[r] > 0 && part.of[r] > saturating_sub(cap->limit.of[r], used->of[r]))
            return (CapShortage){cap, r};
    return (CapShortage){0};
}

CapShortage caps_shortage(Owner *owner, Queue *queue, const Grant *wanted, Basis basis) {
    CAP_FOREACH (cap, owner, queue) {
        if (!cap->has_limit)
            continue;
        const CapAmounts used = cap_use(cap, basis);
        CapShortage shortage = cap_shortage(cap, &used, wanted);
        if (shortage.cap)
            return shortage;
    }
    return (CapShortage){0};
}

void cap_describe_limit(const Machine *machine, CapShortage shortage, Buffer *out) {
    uint64_t limit = shortage.cap->limit.of[shortage.resource];
    if (shortage.resource == CAP_RUNNING)
        buffer_printf(out, "%" PRIu64 " running task%s", limit, limit == 1 ? "" : "s");
    else
        pool_describe(machine, shortage.resource, limit, out);
}
