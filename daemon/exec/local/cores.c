#include "daemon/exec/local/cores.h"

static void count_load(Run *run, bool add) {
    for (int core = 0; run->cores && core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, run->cores))
            run->local->core_loads[core] += add ? run->core_load : -run->core_load;
}

void cores_yield(Run *run) {
    count_load(run, false);
    run->core_load = 0;
}

void cores_release(Run *run) {
    cores_yield(run);
    free(TAKE_PTR(run->cores));
}

void cores_adopt(Run *run) {
    DictEntry cores;
    if (!dict_find(&run->attempt->handle, "cores", &cores) || cores.size != sizeof(cpu_set_t))
        return;
    run->cores = memcpy(xnew(cpu_set_t), cores.value, sizeof(cpu_set_t));
    run->core_load = dict_get_uint(&run->attempt->handle, "core_load", 0);
    count_load(run, true);
}

/* Of several that are equally loaded, one that is `near`. */
static int least_loaded(const Local *local, const cpu_set_t *taken, const cpu_set_t *near) {
    int best = -1;
    for (int core = 0; core < CPU_SETSIZE; core++) {
        if (!CPU_ISSET(core, &local->cores) || CPU_ISSET(core, taken))
            continue;
        int order = best < 0 ? -1 : CMP(local->core_loads[core], local->core_loads[best]);
        if (order < 0 || (order == 0 && CPU_ISSET(core, near) && !CPU_ISSET(best, near)))
            best = core;
    }
    return best;
}

static void store_choice(Run *run) {
    Dict *handle = &run->attempt->handle;
    dict_remove(handle, "cores");
    dict_remove(handle, "core_load");
    if (run->cores) {
        dict_add_bytes(handle, "cores", run->cores, sizeof(cpu_set_t));
        dict_add_uint(handle, "core_load", run->core_load);
    }
    runner_report_handle(run->local->executor.runner, run->attempt);
}

void cores_pass(Run *from, Run *to) {
    if (!from->cores)
        return;
    cores_release(to);
    to->cores = TAKE_PTR(from->cores);
    to->core_load = TAKE(from->core_load, 0);
    store_choice(to);
}

bool cores_assign(Run *run, uint64_t cpus) {
    int wanted = (int)MIN(DIV_ROUND_UP(cpus, MILLI), (uint64_t)CPU_COUNT(&run->local->cores));
    uint64_t load = wanted > 0 ? cpus / (uint64_t)wanted : 0;
    if (wanted == (run->cores ? CPU_COUNT(run->cores) : 0) && load == run->core_load)
        return false;

    cores_release(run);
    if (wanted > 0)
        run->cores = xnew(cpu_set_t);
    cpu_set_t near;
    gpus_near_cores(run->local->config.gpus, run->attempt->gpu_mask, &near);
    for (int n = 0; n < wanted; n++) {
        int core = least_loaded(run->local, run->cores, &near);
        CPU_SET(core, run->cores);
    }
    run->core_load = load;
    count_load(run, true);
    store_choice(run);
    return true;
}
