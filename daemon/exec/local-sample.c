/* Holds memory and process limits where no controller does: a worker looks at each process of the
 * runs that have one, and a run that is over its limit is killed. The timer runs only while there
 * are such runs. */

#include "cgroup/usage.h"
#include "daemon/exec/local-private.h"

#define SHORTEST_INTERVAL (50 * USEC_PER_MSEC)
#define REST_PER_WORK 20 /* so sampling takes at most a twentieth of a core */

typedef struct Specimen {
    char name[KEEPER_NAME_SIZE];
    uint64_t memory_limit; /* UINT64_MAX for none */
    CgroupSample sample;
} Specimen;

/* A copy of all that the worker needs, as runs may end meanwhile. */
typedef struct Round {
    Local *local;
    char *tasks_folder;
    VECTOR(Specimen) specimens;
    usec_t cost;
} Round;

static void schedule(Local *local, usec_t interval);

static bool is_sampled(const Run *run, Limit limit) {
    return run->enforced[limit] == ENFORCED_SAMPLED;
}

static void take_samples(void *userdata) {
    Round *round = userdata;
    usec_t begun = clock_now(CLOCK_THREAD_CPUTIME_ID);
    _cleanup_close_ int fd = cgroup_open(cgroup_at(AT_FDCWD, round->tasks_folder));
    for (size_t i = 0; fd >= 0 && i < round->specimens.n; i++) {
        Specimen *specimen = &round->specimens.items[i];
        if (cgroup_sample(cgroup_at(fd, specimen->name), specimen->memory_limit,
                          &specimen->sample) < 0)
            specimen->sample = (CgroupSample){0};
    }
    round->cost = clock_now(CLOCK_THREAD_CPUTIME_ID) - begun;
}

static void condemn(Run *run, const char *key, uint64_t limit) {
    Dict *handle = &run->attempt->handle;
    if (!dict_has(handle, key)) {
        dict_add_uint(handle, key, limit);
        dict_add_uint(handle, "peak_memory", run->peak_memory);
        runner_report_handle(run->local->executor.runner, run->attempt);
    }
    run->effects |= EFFECT_KILL;
    run_advance(run);
}

static void judge(Run *run, const Specimen *specimen) {
    const CgroupSample *sample = &specimen->sample;
    run->memory = sample->memory;
    run->peak_memory = MAX(run->peak_memory, sample->memory);
    /* A sample is exact only above the limit that it was taken for. */
    if (is_sampled(run, LIMIT_ON_MEMORY) &&
        sample->memory > MAX(run->memory_limit, specimen->memory_limit))
        condemn(run, "passed_memory", run->memory_limit);
    else if (is_sampled(run, LIMIT_ON_PIDS) && sample->threads > run->pids_limit)
        condemn(run, "passed_pids", run->pids_limit);
}

static void on_sampled(void *userdata) {
    Round *round = userdata;
    Local *local = round->local;
    local->sampling = false;
    for (size_t i = 0; !local->closing && i < round->specimens.n; i++) {
        Run *run = run_find(local, round->specimens.items[i].name);
        if (run && run->attempt && list_is_linked(&run->sampled))
            judge(run, &round->specimens.items[i]);
    }
    schedule(local, MAX(SHORTEST_INTERVAL, round->cost * REST_PER_WORK));
    free(round->specimens.items);
    free(round->tasks_folder);
    free(round);
}

static void on_due(void *userdata) {
    Local *local = userdata;
    if (list_is_empty(&local->sampled))
        return;
    Round *round = xnew(Round);
    *round = (Round){.local = local, .tasks_folder = xstrdup(local->site->tasks_folder)};
    LIST_FOREACH (run, &local->sampled, Run, sampled) {
        Specimen specimen = {0};
        specimen.memory_limit = is_sampled(run, LIMIT_ON_MEMORY) ? run->memory_limit : UINT64_MAX;
        memcpy(specimen.name, run->name, sizeof(specimen.name));
        VECTOR_PUSH(&round->specimens, specimen);
    }
    local->sampling = true;
    workers_run(local->sampler, take_samples, on_sampled, round);
}

static void schedule(Local *local, usec_t interval) {
    if (!local->closing && !local->sampling && !timer_is_started(&local->sample_timer) &&
        !list_is_empty(&local->sampled))
        timer_start(&local->sample_timer, local->config.loop, clock_now(CLOCK_MONOTONIC) + interval,
                    on_due, local);
}

void sample_watch(Run *run) {
    if (is_sampled(run, LIMIT_ON_MEMORY) || is_sampled(run, LIMIT_ON_PIDS))
        list_append(&run->local->sampled, &run->sampled);
    else
        list_remove(&run->sampled);
    schedule(run->local, SHORTEST_INTERVAL);
}
