#include "cli/slurm/machine.h"

#include <limits.h>

#include "cli/slurm/values.h"

const char *machine_node_name(void) {
    static char name[HOST_NAME_MAX + 1];
    if (!*name && gethostname(name, sizeof(name) - 1) == 0)
        name[strcspn(name, ".")] = '\0';
    return *name ? name : "localhost";
}

const char *machine_command_folder(void) {
    /* In the build folder, and installed. */
    static const char *const places[] = {"slurm", "../libexec/cgsched/slurm"};
    static char folder[PATH_MAX];
    if (*folder)
        return folder;

    _cleanup_free_ char *self = realpath("/proc/self/exe", NULL);
    for (size_t i = 0; self && i < ELEMENTSOF(places); i++) {
        _cleanup_free_ char *path =
            xasprintf("%.*s/%s/", (int)(strrchr(self, '/') - self), self, places[i]);
        if (realpath(path, folder))
            return folder;
    }
    *folder = '\0';
    return NULL;
}

char *machine_find_in_path(const char *name, int access_mode) {
    ITEM_FOREACH (folder, getenv("PATH") ?: "/usr/bin", ":") {
        _cleanup_free_ char *path = xasprintf("%s/%s", folder, name);
        if (*path == '/' && access(path, access_mode) == 0)
            return TAKE_PTR(path);
    }
    return NULL;
}

const cgsched_record *machine_find_queue(const cgsched_record *queues, const char *name) {
    const cgsched_record *queue;
    for (size_t i = 0; (queue = cgsched_record_at(queues, "queues", i)); i++)
        if (cgsched_record_flag(queue, "defined") &&
            streq_or_null(cgsched_record_string(queue, "name"), name))
            break;
    return queue;
}

int machine_load(Machine *machine, const SlurmCall *call, Error *error) {
    int r = cgsched_resources(call->client, &machine->resources);
    if (r < 0 || (r = cgsched_queues(call->client, &machine->queues)) < 0 ||
        (r = cgsched_info(call->client, &machine->info)) < 0)
        return slurm_check(call, r, error);

    const cgsched_record *cpus = cgsched_record_child(machine->resources, "cpus"), *gpu;
    const cgsched_record *memory = cgsched_record_child(machine->resources, "memory");
    machine->cpus = (uint64_t)cgsched_record_double(cpus, "total", 0);
    machine->cpus_used = MIN(whole_units(cgsched_record_double(cpus, "used", 0)), machine->cpus);
    machine->memory = (uint64_t)cgsched_record_double(memory, "total", 0);
    machine->memory_used = (uint64_t)cgsched_record_double(memory, "used", 0);
    for (size_t i = 0; (gpu = cgsched_record_at(machine->resources, "gpus", i)); i++) {
        if (cgsched_record_flag(gpu, "drained"))
            continue;
        machine->gpus++;
        machine->gpus_foreign += cgsched_record_flag(gpu, "foreign");
        machine->gpus_used += cgsched_record_double(gpu, "used", 0) > 0;
    }
    return 0;
}

void machine_clear(Machine *machine) {
    cgsched_record_free(machine->resources);
    cgsched_record_free(machine->queues);
    cgsched_record_free(machine->info);
    *machine = (Machine){0};
}

NodeState machine_state(const Machine *machine) {
    if (cgsched_record_flag(machine->info, "drained"))
        return machine->cpus_used > 0 ? NODE_DRAINING : NODE_DRAINED;
    return machine->cpus_used == 0              ? NODE_IDLE
           : machine->cpus_used < machine->cpus ? NODE_MIXED
                                                : NODE_ALLOCATED;
}
