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

/* Gives the name a position, which it keeps as long as the daemon runs. */
static int add_name(Capacity *capacity, Machine *machine, const char *name, Error *error) {
    int index = 0;
    while (machine->counted[index] && !streq(machine->counted[index], name))
        index++;
    if (index == LIMIT_COUNTED)
        return error_set(error, ERROR_LIMIT, "too many kinds of resource: the limit is %d",
                         LIMIT_COUNTED);
    if (!machine->counted[index]) {
        VECTOR_PUSH(&capacity->names, xstrdup(name));
        machine->counted[index] = capacity->names.items[capacity->names.n - 1];
    }
    return index;
}

int capacity_configure(Capacity *capacity, const Machine *in_use, const Settings *settings,
                       Error *error) {
    Machine machine = capacity->configured;
    memcpy(machine.counted, in_use->counted, sizeof(machine.counted));
    memset(machine.total.of + RESOURCE_COUNTED, 0, LIMIT_COUNTED * sizeof(uint64_t));
    for (size_t i = 0; i < settings->resources.n; i++) {
        int index = add_name(capacity, &machine, settings->resources.items[i].name, error);
        if (index < 0)
            return index;
        machine.total.of[RESOURCE_COUNTED + index] = settings->resources.items[i].total;
    }
    capacity->configured = machine;
    return 0;
}

void capacity_add_gpu(Capacity *capacity, Gpu gpu) {
    Machine *machine = &capacity->configured;
    machine->gpus[machine->n_gpus++] = gpu;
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

    if (total == 0 && text_index(machine->counted, name) < 0)
        return 0;
    int index = add_name(capacity, machine, name, error);
    if (index < 0)
        return index;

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
    for (size_t i = 0; capacity->configured.counted[i]; i++)
        machine.counted[i] = capacity->configured.counted[i];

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
