#include "daemon/sched/pool.h"

void amounts_add(Amounts *amounts, const Amounts *more) {
    for (Resource r = 0; r < RESOURCE_COUNT; r++)
        amounts->of[r] += more->of[r];
}

void amounts_subtract(Amounts *amounts, const Amounts *less) {
    for (Resource r = 0; r < RESOURCE_COUNT; r++) {
        assert(amounts->of[r] >= less->of[r]);
        amounts->of[r] -= less->of[r];
    }
}

Grant attempt_grant(const Attempt *attempt) {
    return (Grant){attempt->allocated,
                   {attempt->gpu_mask, attempt->gpu_share},
                   spec_is_queued_work(attempt->task->spec),
                   attempt->is_borrower ? borrowable(attempt->preempt_mode) : 0};
}

Grant spec_grant(const Spec *spec, GpuChoice gpus) {
    Grant grant = {spec->need.amounts, gpus, .is_running = spec_is_queued_work(spec)};
    grant.amounts.of[RESOURCE_GPUS] = (uint64_t)__builtin_popcountll(gpus.mask) * gpus.share;
    return grant;
}

Grant grant_yielded(Grant grant, PreemptMode mode) {
    if (mode != PREEMPT_FREEZE)
        return grant;
    return (Grant){.amounts.of[RESOURCE_CPUS] = grant.amounts.of[RESOURCE_CPUS],
                   .borrowed = grant.borrowed};
}

void load_change(Load *load, const Grant *grant, int sign) {
    (sign > 0 ? amounts_add : amounts_subtract)(&load->amounts, &grant->amounts);
    for (uint64_t mask = grant->gpus.mask; mask; mask &= mask - 1)
        load->gpus[__builtin_ctzll(mask)] += (uint32_t)sign * grant->gpus.share;
}

void load_add(Load *load, const Attempt *attempt) {
    const Grant grant = attempt_grant(attempt);
    load_change(load, &grant, 1);
}

/* The thousandths of this GPU that the need takes; more than all of it if it is too small. */
static uint64_t share_of(const Gpu *gpu, const Need *need) {
    uint64_t share = gpu->exclusive ? MILLI : MIN(need->amounts.of[RESOURCE_GPUS], MILLI);
    if (need->gpu_memory == 0)
        return share;
    if (need->gpu_memory > gpu->memory)
        return MILLI + 1;
    return MAX(share, DIV_ROUND_UP(need->gpu_memory * MILLI, gpu->memory));
}

/* A mask of the GPUs that have room for the need. */
static uint64_t usable_gpus(const Machine *machine, const Load *load, const Need *need,
                            bool avoid_foreign) {
    uint64_t mask = 0;
    for (size_t i = 0; i < machine->n_gpus; i++) {
        const Gpu *gpu = &machine->gpus[i];
        if (!gpu->drained && !(avoid_foreign && gpu->foreign) &&
            load->gpus[i] + share_of(gpu, need) <= MILLI)
            mask |= UINT64_C(1) << i;
    }
    return mask & ~need->unfit_gpus;
}

static uint64_t count_wanted(const Need *need) {
    return MAX(need->amounts.of[RESOURCE_GPUS] / MILLI, 1);
}

static uint64_t distance_to(const Gpu *gpu, uint64_t mask) {
    uint64_t sum = 0;
    for (; gpu->distances && mask; mask &= mask - 1)
        sum += gpu->distances[__builtin_ctzll(mask)];
    return sum;
}

/* Grows a set from each GPU in turn, by whichever is nearest to it, and takes the tightest set. */
static uint64_t closest_gpus(const Machine *machine, uint64_t usable, uint64_t wanted) {
    uint64_t best = 0, least_total = UINT64_MAX;
    for (uint64_t seeds = usable; seeds; seeds &= seeds - 1) {
        uint64_t set = seeds & -seeds, total = 0;
        for (uint64_t n = 1; n < wanted && total < least_total; n++) {
            uint64_t nearest = 0, least = UINT64_MAX;
            for (uint64_t rest = usable & ~set; rest; rest &= rest - 1) {
                uint64_t distance = distance_to(&machine->gpus[__builtin_ctzll(rest)], set);
                if (distance < least) {
                    nearest = rest & -rest;
                    least = distance;
                }
            }
            set |= nearest;
            total += least;
        }
        if (total < least_total) {
            best = set;
            least_total = total;
        }
    }
    return best;
}

bool pool_choose_gpus(const Machine *machine, const Load *load, const Need *need,
                      bool avoid_foreign, GpuChoice *ret) {
    uint64_t usable = usable_gpus(machine, load, need, avoid_foreign), least_over = UINT64_MAX;
    *ret = (GpuChoice){0};
    if ((uint64_t)__builtin_popcountll(usable) < count_wanted(need))
        return false;
    if (count_wanted(need) > 1) {
        *ret = (GpuChoice){closest_gpus(machine, usable, count_wanted(need)), MILLI};
        return true;
    }

    for (; usable; usable &= usable - 1) {
        int i = __builtin_ctzll(usable);
        uint64_t share = share_of(&machine->gpus[i], need);
        /* Any GPU that is shared already comes before any that is whole, and one that a share
         * would waste comes last. */
        uint64_t over = MILLI - load->gpus[i] - share + (load->gpus[i] == 0 ? MILLI : 0);
        if (machine->gpus[i].exclusive && need->amounts.of[RESOURCE_GPUS] < MILLI)
            over += MILLI;
        if (over < least_over) {
            *ret = (GpuChoice){UINT64_C(1) << i, (uint32_t)share};
            least_over = over;
        }
    }
    return true;
}

Resource pool_shortage(const Machine *machine, const Load *load, const Need *need,
                       bool avoid_foreign) {
    if (need_wants_gpu(need) && (uint64_t)__builtin_popcountll(usable_gpus(
                                    machine, load, need, avoid_foreign)) < count_wanted(need))
        return RESOURCE_GPUS;

    /* Asking for none of a resource fits even when the pool is overdrawn. */
    for (Resource r = 0; r < RESOURCE_COUNT; r++)
        if (need->amounts.of[r] > saturating_sub(machine->total.of[r], load->amounts.of[r]))
            return r;
    return RESOURCE_COUNT;
}

uint64_t pool_least_gpus(const Machine *machine, const Need *need) {
    uint64_t asked = need->amounts.of[RESOURCE_GPUS], least = MILLI;
    if (!need_wants_gpu(need) || machine->n_gpus == 0)
        return need->gpu_memory > 0 ? MAX(asked, least) : asked;
    for (size_t i = 0; i < machine->n_gpus; i++)
        if (!(need->unfit_gpus >> i & 1))
            least = MIN(least, share_of(&machine->gpus[i], need));
    return MAX(asked, least);
}

uint64_t pool_largest_gpu(const Machine *machine, uint64_t unfit) {
    uint64_t largest = 0;
    for (size_t i = 0; i < machine->n_gpus; i++)
        if (!(unfit >> i & 1))
            largest = MAX(largest, machine->gpus[i].memory);
    return largest;
}

void pool_list_gpus(const Machine *machine, uint64_t mask, Buffer *list) {
    for (; mask; mask &= mask - 1)
        string_list_add(list, machine->gpus[__builtin_ctzll(mask)].uuid);
}

void pool_describe(const Machine *machine, Resource resource, uint64_t amount, Buffer *out) {
    if (resource == RESOURCE_MEMORY)
        buffer_printf(out, "%s of memory", format_size(amount).text);
    else if (resource >= RESOURCE_COUNTED)
        buffer_printf(out, "%" PRIu64 " '%s'", amount,
                      machine->counted[resource - RESOURCE_COUNTED]);
    else
        buffer_printf(out, "%s %s%s", format_milli(amount).text,
                      resource == RESOURCE_CPUS ? "CPU" : "GPU", amount == MILLI ? "" : "s");
}

void pool_describe_need(const Machine *machine, const Need *need, Resource resource, Buffer *out) {
    if (resource != RESOURCE_GPUS || need->gpu_memory == 0) {
        pool_describe(machine, resource, need->amounts.of[resource], out);
        return;
    }
    if (need->amounts.of[resource] > 0) {
        pool_describe(machine, resource, need->amounts.of[resource], out);
        buffer_puts(out, " with ");
    }
    buffer_printf(out, "%s of GPU memory", format_size(need->gpu_memory).text);
}
