#include "daemon/exec/local/sample.h"

#include "cgroup/usage.h"
#include "daemon/exec/local/run.h"

#define SHORTEST_INTERVAL (50 * USEC_PER_MSEC)
#define REST_PER_WORK 20 /* so sampling takes at most a twentieth of a core */

/* For the runs that are only measured. The interval between rounds is a fiftieth of the age of
 * the youngest run, within these bounds. */
#define MEASURED_AT_ONCE 32
#define MEASURE_SOONEST (100 * USEC_PER_MSEC)
#define MEASURE_LATEST (2 * USEC_PER_SEC)
#define MEASURES_PER_AGE 50
#define REST_PER_MEASURE 100

/* On the cgroup, so that the peak outlives the daemon. */
#define PEAK_ATTRIBUTE "user.cgsched.peak"

typedef struct RunSample {
    char name[KEEPER_NAME_SIZE], path[KEEPER_PATH_SIZE];
    uint64_t memory_limit; /* UINT64_MAX for none */
    uint64_t peak_memory;
    bool only_measured;
    CgroupSample sample;
} RunSample;

/* A copy of all that the worker thread needs, as runs may end meanwhile. */
typedef struct SampleRound {
    Local *local;
    char *tasks_folder;
    VECTOR(RunSample) run_samples;
    usec_t cost, cost_of_measuring; /* CPU time, for runs with limits and for the others */
} SampleRound;

static void schedule(Local *local, usec_t interval);

static bool is_sampled(const Run *run, Limit limit) {
    return run->enforced[limit] == ENFORCED_SAMPLED;
}

static void take_sample(int tasks_fd, RunSample *run_sample) {
    Cgroup cgroup = cgroup_at(tasks_fd, run_sample->path);
    CgroupSample *sample = &run_sample->sample;
    int r = cgroup_sample(cgroup, run_sample->memory_limit, sample);
    /* Forked processes share most of their pages. So a new peak is counted again in the exact
     * way, where those count once. */
    if (r >= 0 && run_sample->only_measured && sample->processes > 1 &&
        sample->memory > run_sample->peak_memory)
        r = cgroup_sample(cgroup, run_sample->peak_memory, sample);
    if (r < 0)
        *sample = (CgroupSample){0};
    if (sample->memory > run_sample->peak_memory)
        (void)cgroup_note(cgroup, PEAK_ATTRIBUTE, &sample->memory, sizeof(sample->memory));
}

static void take_samples(void *userdata) {
    SampleRound *round = userdata;
    usec_t before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    _cleanup_close_ int fd = cgroup_open(cgroup_at(AT_FDCWD, round->tasks_folder));
    for (size_t i = 0; fd >= 0 && i < round->run_samples.n; i++) {
        RunSample *run_sample = &round->run_samples.items[i];
        take_sample(fd, run_sample);
        usec_t now = clock_now(CLOCK_THREAD_CPUTIME_ID);
        *(run_sample->only_measured ? &round->cost_of_measuring : &round->cost) +=
            now - TAKE(before, now);
    }
}

static void kill_over_limit(Run *run, const char *key, uint64_t limit) {
    Dict *handle = &run->attempt->handle;
    if (!dict_has(handle, key)) {
        dict_add_uint(handle, key, limit);
        dict_add_uint(handle, "peak_memory", run->peak_memory);
        runner_report_handle(run->local->executor.runner, run->attempt);
    }
    run->effects |= EFFECT_KILL;
    run->local->advance(run);
}

static void check_limits(Run *run, const RunSample *run_sample) {
    const CgroupSample *sample = &run_sample->sample;
    run->memory = sample->memory;
    run->peak_memory = MAX(run->peak_memory, sample->memory);
    if (run_sample->only_measured)
        return;
    /* A sample is exact only above the limit that it was taken for. */
    if (is_sampled(run, LIMIT_ON_MEMORY) &&
        sample->memory > MAX(run->memory_limit, run_sample->memory_limit))
        kill_over_limit(run, "passed_memory", run->memory_limit);
    else if (is_sampled(run, LIMIT_ON_PIDS) && sample->threads > run_most_pids(run))
        kill_over_limit(run, "passed_pids", run->pids_limit);
}

static void on_sampled(void *userdata) {
    SampleRound *round = userdata;
    Local *local = round->local;
    local->sampling = false;
    for (size_t i = 0; !local->closing && i < round->run_samples.n; i++) {
        Run *run = run_find(local, round->run_samples.items[i].name);
        if (run && run->attempt && list_is_linked(&run->sampled))
            check_limits(run, &round->run_samples.items[i]);
    }
    local->measure_at += round->cost_of_measuring * REST_PER_MEASURE;
    schedule(local, MAX(SHORTEST_INTERVAL, round->cost * REST_PER_WORK));
    free(round->run_samples.items);
    free(round->tasks_folder);
    free(round);
}

static void add_run_sample(SampleRound *round, const Run *run, bool only_measured) {
    RunSample run_sample = {.peak_memory = run->peak_memory, .only_measured = only_measured};
    run_sample.memory_limit = is_sampled(run, LIMIT_ON_MEMORY) ? run->memory_limit : UINT64_MAX;
    memcpy(run_sample.name, run->name, sizeof(run_sample.name));
    memcpy(run_sample.path, run->path, sizeof(run_sample.path));
    VECTOR_PUSH(&round->run_samples, run_sample);
}

static void add_measured(SampleRound *round, usec_t now) {
    Local *local = round->local;
    Link taken;
    list_init(&taken);
    for (unsigned n = 0; n < MEASURED_AT_ONCE && !list_is_empty(&local->measured); n++)
        list_append(&taken, &LIST_POP(&local->measured, Run, sampled)->sampled);
    LIST_DRAIN (run, &taken, Run, sampled) {
        add_run_sample(round, run, true);
        list_append(&local->measured, &run->sampled);
    }
    local->measure_at =
        now +
        MIN(MAX((now - local->last_start) / MEASURES_PER_AGE, MEASURE_SOONEST), MEASURE_LATEST);
}

static void on_due(void *userdata) {
    Local *local = userdata;
    if (list_is_empty(&local->sampled) && list_is_empty(&local->measured))
        return;
    SampleRound *round = xnew(SampleRound);
    *round =
        (SampleRound){.local = local, .tasks_folder = xstrdup(local->cgroup_root->tasks_folder)};
    LIST_FOREACH (run, &local->sampled, Run, sampled)
        add_run_sample(round, run, false);
    usec_t now = clock_now(CLOCK_MONOTONIC);
    if (now >= local->measure_at)
        add_measured(round, now);
    local->sampling = true;
    workers_run(local->sampler, take_samples, on_sampled, round);
}

static void schedule(Local *local, usec_t interval) {
    usec_t at = clock_now(CLOCK_MONOTONIC) + interval;
    if (list_is_empty(&local->sampled))
        at = list_is_empty(&local->measured) ? USEC_INFINITY : MAX(at, local->measure_at);
    if (local->closing || local->sampling || at == USEC_INFINITY ||
        (timer_is_started(&local->sample_timer) && local->sample_timer.deadline <= at))
        return;
    timer_start(&local->sample_timer, local->config.loop, at, on_due, local);
}

void sample_watch(Run *run) {
    Local *local = run->local;
    list_remove(&run->sampled);
    if (is_sampled(run, LIMIT_ON_MEMORY) || is_sampled(run, LIMIT_ON_PIDS))
        list_append(&local->sampled, &run->sampled);
    else if (!local->kernel_counts_peak) {
        list_append(&local->measured, &run->sampled);
        local->last_start = clock_now(CLOCK_MONOTONIC);
        local->measure_at = MIN(local->measure_at, local->last_start + MEASURE_SOONEST);
    }
    schedule(local, SHORTEST_INTERVAL);
}

void sample_adopt(Run *run) {
    uint64_t peak;
    if (cgroup_recall(run_cgroup(run), PEAK_ATTRIBUTE, &peak, sizeof(peak)) >= 0)
        run->peak_memory = MAX(run->peak_memory, peak);
}

/* Counting shared pages once takes a walk of the page tables, which is too slow for the loop. So
 * only a run with a single process is measured here; others get their last sample. */
uint64_t sample_memory(Run *run) {
    CgroupSample sample;
    if (!is_sampled(run, LIMIT_ON_MEMORY) &&
        cgroup_sample(run_cgroup(run), UINT64_MAX, &sample) >= 0 && sample.processes == 1)
        run->memory = sample.memory;
    return run->memory;
}
