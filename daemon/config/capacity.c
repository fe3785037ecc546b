#include "daemon/config/capacity.h"

#include "base/text.h"
#include "daemon/core/spec.h"

#define SMALLEST_RESERVE ((uint64_t)256 << 20)
#define LARGEST_RESERVE ((uint64_t)4 << 30)

/* By default a twentieth of the memory, within bounds, is left to the system. */
static uint64_t memory_for_tasks(const Settings *settings, uint64_t memory) {
    uint64_t reserve = settings->memory_reserve;
    if (reserve == UINT64_MAX)
        reserve = MIN(MIN(MAX(memory / 20, SMALLEST_RESERVE), LARGEST_RESERVE), memory / 4);
    return settings->memory > 0 ? settings->memory : saturating_sub(memory, reserve);
}

void capacity_measured(Capacity *capacity, const Settings *settings, uint64_t cpus,
                       uint64_t memory) {
    Amounts *total = &capacity->configured.total;
    total->of[RESOURCE_CPUS] = settings->cpus > 0 ? settings->cpus : cpus;
    total->of[RESOURCE_MEMORY] = memory_for_tasks(settings, memory);
}

void capacity_init(Capacity *capacity, const Settings *settings) {
    Machine *machine = &capacity->configured;
    *capacity = (Capacity){0};
    for (size_t i = 0; i < MIN(settings->resources.n, LIMIT_COUNTED); i++) {
        machine->counted[i] = settings->resources.items[i].name;
        machine->total.of[RESOURCE_COUNTED + i] = settings->resources.items[i].total;
    }
}

void capacity_add_gpu(Capacity *capacity, const char *uuid, uint64_t memory) {
    Machine *machine = &capacity->configured;
    machine->gpus[machine->n_gpus++] = (Gpu){.uuid = uuid, .memory = memory};
    machine->total.of[RESOURCE_GPUS] += MILLI;
}

void capacity_clear(Capacity *capacity) {
    for (size_t i = 0; i < capacity->names.n; i++)
        free(capacity->names.items[i]);
    VECTOR_CLEAR(&capacity->names);
}

/* Applies one NAME=TOTAL. `overridden` has a bit for each counted resource whose total is
 * overridden. */
static int override_counted(Capacity *capacity, Machine *machine, const char *text,
                            unsigned *overridden, Error *error) {
    _cleanup_free_ char *name = NULL;
    uint64_t total;
    int r = parse_counted(text, &name, &total, error);
    if (r < 0)
        return r;

    int index = text_index(machine->counted, name);
    if (index < 0 && total == 0)
        return 0;
    if (index < 0) {
        for (index = 0; machine->counted[index]; index++) {
        }
        if (index == LIMIT_COUNTED)
            return error_set(error, ERROR_LIMIT, "too many kinds of resource: the limit is %d",
                             LIMIT_COUNTED);
        machine->counted[index] = name;
        VECTOR_PUSH(&capacity->names, TAKE_PTR(name));
    }

    Resource resource = RESOURCE_COUNTED + index;
    machine->total.of[resource] = total > 0 ? total : capacity->configured.total.of[resource];
    *overridden = total > 0 ? *overridden | 1U << index : *overridden & ~(1U << index);
    return 0;
}

int capacity_override(Capacity *capacity, Core *core, const Dict *changes, Error *error) {
    static const char *const keys[] = {[RESOURCE_CPUS] = "cpus", [RESOURCE_MEMORY] = "mem"};
    _cleanup_dict_ Dict overrides = {0};
    Machine machine = core->machine;
    machine.total = capacity->configured.total;

    for (Resource r = 0; r < ELEMENTSOF(keys); r++) {
        uint64_t total =
            dict_get_uint(changes, keys[r], dict_get_uint(&core->overrides, keys[r], 0));
        if (total == 0)
            continue;
        machine.total.of[r] = total;
        dict_add_uint(&overrides, keys[r], total);
    }

    unsigned overridden = 0;
    const Dict *layers[] = {&core->overrides, changes};
    for (size_t i = 0; i < ELEMENTSOF(layers); i++) {
        STRING_LIST_FOREACH (item, dict_get_list(layers[i], "resource")) {
            int r = override_counted(capacity, &machine, item, &overridden, error);
            if (r < 0 && layers[i] == changes)
                return r;
        }
    }

    _cleanup_buffer_ Buffer counted = {0};
    for (unsigned i = 0; i < LIMIT_COUNTED; i++)
        if (overridden >> i & 1)
            buffer_printf(&counted, "%s=%" PRIu64 "%c", machine.counted[i],
                          machine.total.of[RESOURCE_COUNTED + i], 0);
    dict_add_list(&overrides, "resource", string_list_of(&counted));
    core_set_capacity(core, &machine, &overrides);
    return 0;
}
