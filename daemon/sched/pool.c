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

void load_add(Load *load, const Attempt *attempt) {
    amounts_add(&load->amounts, &attempt->allocated);
    for (uint64_t mask = attempt->gpu_mask; mask; mask &= mask - 1)
        load->gpus[__builtin_ctzll(mask)] += attempt->gpu_share;
}

void load_subtract(Load *load, const Attempt *attempt) {
    amounts_subtract(&load->amounts, &attempt->allocated);
    for (uint64_t mask = attempt->gpu_mask; mask; mask &= mask - 1)
        load->gpus[__builtin_ctzll(mask)] -= attempt->gpu_share;
}

/* The thousandths of this GPU that the need takes; more than all of it if it is too small. */
static uint64_t share_of(const Gpu *gpu, const Need *need) {
    uint64_t share = MIN(need->amounts.of[RESOURCE_GPUS], MILLI);
    if (need->gpu_memory == 0)
        return share;
    if (need->gpu_memory > gpu->memory)
        return MILLI + 1;
    return MAX(share, DIV_ROUND_UP(need->gpu_memory * MILLI, gpu->memory));
}

bool pool_choose_gpus(const Machine *machine, const Load *load, const Need *need,
                      bool avoid_foreign, GpuChoice *ret) {
    uint64_t wanted = MAX(need->amounts.of[RESOURCE_GPUS] / MILLI, 1), least_over = UINT64_MAX;
    *ret = (GpuChoice){0};

    for (size_t i = 0; i < machine->n_gpus; i++) {
        uint64_t share = share_of(&machine->gpus[i], need);
        if ((avoid_foreign && machine->gpus[i].foreign) || load->gpus[i] + share > MILLI)
            continue;

        /* Any GPU that is shared already comes before any that is whole. */
        uint64_t over = MILLI - load->gpus[i] - share + (load->gpus[i] == 0 ? MILLI : 0);
        if (wanted > 1) {
            *ret = (GpuChoice){ret->mask | UINT64_C(1) << i, MILLI};
            if ((uint64_t)__builtin_popcountll(ret->mask) == wanted)
                return true;
        } else if (over < least_over) {
            *ret = (GpuChoice){UINT64_C(1) << i, (uint32_t)share};
            least_over = over;
        }
    }
    return wanted == 1 && ret->mask != 0;
}

Resource pool_shortage(const Machine *machine, const Load *load, const Need *need,
                       bool avoid_foreign) {
    GpuChoice choice;
    if (need_wants_gpu(need) && !pool_choose_gpus(machine, load, need, avoid_foreign, &choice))
        return RESOURCE_GPUS;

    /* Asking for none of a resource fits even when the pool is overdrawn. */
    for (Resource r = 0; r < RESOURCE_COUNT; r++)
        if (need->amounts.of[r] > saturating_sub(machine->total.of[r], load->amounts.of[r]))
            return r;
    return RESOURCE_COUNT;
}

Resource cap_shortage(const Amounts *cap, const Amounts *used, const Need *need) {
    for (Resource r = 0; r < RESOURCE_COUNTED; r++) {
        /* The share that --gpu-mem comes to is not known before a GPU is chosen. */
        uint64_t amount = MAX(need->amounts.of[r], (uint64_t)need_uses(need, r));
        if (cap->of[r] > 0 && amount > saturating_sub(cap->of[r], used->of[r]))
            return r;
    }
    return RESOURCE_COUNT;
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
