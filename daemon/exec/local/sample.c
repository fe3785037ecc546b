#include "daemon/exec/local/sample.h"

#include "daemon/core/growth.h"
#include "daemon/exec/local/gpu-use.h"
#include "daemon/exec/local/run.h"

#define SHORTEST_INTERVAL (50 * USEC_PER_MSEC)
#define REST_PER_WORK 20 /* so enforcing limits takes at most a twentieth of a core */

#define FRESH_SAMPLES 2
#define FULL_SOONEST USEC_PER_SEC
#define FULL_LATEST (2 * USEC_PER_SEC)
/* Where the kernel keeps no peak, a young run's memory is sampled more often than the rest. */
#define MEMORY_SOONEST (100 * USEC_PER_MSEC)
#define SAMPLES_PER_AGE 50
#define MEASURED_AT_ONCE 64
#define REST_PER_MEASURE 100

typedef struct RunSample {
    char name[KEEPER_NAME_SIZE], path[KEEPER_PATH_SIZE];
    uint64_t memory_limit; /* above which a sample must be exact; UINT64_MAX for none */
    usec_t started;        /* monotonic; 0 if it is not known to run */
    bool reads_processes;
    bool is_full;    /* CPU time, I/O and pressure are read too */
    usec_t *account; /* the member of the round that its cost is added to; or NULL */
    Measurement measurement;

    bool failed;
    bool is_rough; /* `memory` may be too high, and is left out of the measurement */
    CgroupMemory memory;
    uint64_t threads;
} RunSample;

/* A copy of all that the worker thread needs, as runs may end meanwhile. */
typedef struct SampleRound {
    Local *local;
    usec_t at; /* monotonic */
    Proctrack proctrack;
    bool counts_memory; /* the controller does */
    VECTOR(RunSample) run_samples;
    usec_t cost, cost_of_measuring; /* CPU time, for Local.sampled and for Local.measured */
} SampleRound;

static void schedule(Local *local);

static bool is_sampled(const Run *run, Limit limit) {
    return run->enforced[limit] == ENFORCED_SAMPLED;
}

/* Forked processes share most of their pages, so a new peak is counted again in the exact way,
 * where those count once. That is too slow for the pace of a limit: below its limit, the peak of
 * such a run rises only at a full sample. */
static int read_processes(Tree tree, bool counts_memory, RunSample *run_sample) {
    TreeSample sample;
    uint64_t peak = run_sample->measurement.needed_memory, limit = run_sample->memory_limit;
    int r = tree_sample(tree, limit, &sample);
    if (r >= 0 && !counts_memory && sample.processes > 1 && sample.memory > peak &&
        !sample.is_exact) {
        run_sample->is_rough = limit != UINT64_MAX && !run_sample->is_full;
        if (!run_sample->is_rough)
            r = tree_sample(tree, peak, &sample);
    }
    run_sample->memory = (CgroupMemory){.needed = sample.memory, .cache = sample.mapped};
    run_sample->threads = sample.threads;
    return r;
}

static void take_sample(const SampleRound *round, RunSample *run_sample) {
    Tree tree = tree_at(&round->proctrack, run_sample->path);
    run_sample->failed =
        (run_sample->reads_processes &&
         read_processes(tree, round->counts_memory, run_sample) < 0) ||
        (round->counts_memory && cgroup_memory(tree_folder(tree), &run_sample->memory) < 0);
    if (run_sample->failed || run_sample->is_rough)
        return;

    Measurement *measurement = &run_sample->measurement;
    usec_t age = run_sample->started > 0 ? clock_now(CLOCK_MONOTONIC) - run_sample->started : 0;
    bool has_new_peak = measurement_add_memory(measurement, age, &run_sample->memory);
    if (run_sample->is_full)
        (void)measurement_read_counters(measurement, age, tree, (CgroupIo){0});
    if (has_new_peak || run_sample->is_full)
        measurement_save(measurement, tree);
}

static void take_samples(void *userdata) {
    SampleRound *round = userdata;
    usec_t before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < round->run_samples.n; i++) {
        RunSample *run_sample = &round->run_samples.items[i];
        take_sample(round, run_sample);
        usec_t now = clock_now(CLOCK_THREAD_CPUTIME_ID), cost = now - TAKE(before, now);
        if (run_sample->account)
            *run_sample->account += cost;
    }
}

static void kill_over_limit(Run *run, const char *key, uint64_t limit) {
    Dict *handle = &run->attempt->handle;
    if (!dict_has(handle, key)) {
        dict_add_uint(handle, key, limit);
        dict_add_uint(handle, "peak_memory", run->measurement.needed_memory);
        runner_report_handle(run->local->executor.runner, run->attempt);
    }
    run->effects |= EFFECT_KILL;
    run->local->advance(run);
}

static void apply_sample(Run *run, const RunSample *run_sample) {
    run->measurement = run_sample->measurement;
    if (run_sample->is_full)
        gpu_use_extend_series(run, run->measurement.series.tracks[METRIC_CPUS].until);
    run->memory = run_sample->memory.needed;
    if (run->announced)
        runner_report_measured(run->local->executor.runner, run->attempt, run->memory);
    /* A sample is exact only above the limit that it was taken for. */
    if (is_sampled(run, LIMIT_ON_MEMORY) &&
        run->memory > MAX(run->memory_limit, run_sample->memory_limit))
        kill_over_limit(run, "passed_memory", run->memory_limit);
    else if (is_sampled(run, LIMIT_ON_PIDS) && run_sample->threads > run_most_pids(run))
        kill_over_limit(run, "passed_pids", run->pids_limit);
}

static void on_sampled(void *userdata) {
    SampleRound *round = userdata;
    Local *local = round->local;
    for (size_t i = 0; !local->closing && i < round->run_samples.n; i++) {
        const RunSample *run_sample = &round->run_samples.items[i];
        Run *run = run_find(local, run_sample->name);
        if (run && run->attempt && run->phase != PHASE_ENDED && !run_sample->failed)
            apply_sample(run, run_sample);
    }

    usec_t now = clock_now(CLOCK_MONOTONIC);
    if (round->cost_of_measuring > 0)
        local->rest_until = now + round->cost_of_measuring * REST_PER_MEASURE;
    if (round->cost > 0)
        local->fast_round_at = now + round->cost * REST_PER_WORK;
    local->sampling = false;
    schedule(local);
    free(round->run_samples.items);
    proctrack_clear(&round->proctrack);
    free(round);
}

/* The next multiple of `interval` that is at least half of it away. Runs with the same interval
 * thus share their rounds, and the daemon wakes once for all of them. */
static usec_t next_tick(usec_t now, usec_t interval) {
    return (now + interval / 2) / interval * interval + interval;
}

static void plan_next_sample(Run *run, usec_t now) {
    Local *local = run->local;
    usec_t by_age = saturating_sub(now, run->started.monotonic) / SAMPLES_PER_AGE;
    usec_t for_memory = MAX(by_age / MEMORY_SOONEST, 1) * MEMORY_SOONEST;
    run->sample_at = run->full_sample_at;
    if (!local->kernel_counts_peak && for_memory < FULL_SOONEST)
        run->sample_at = MIN(run->sample_at, next_tick(now, for_memory));
    heap_put(&local->measured, &run->measured_node);
    if (run->n_full_samples < FRESH_SAMPLES)
        heap_put(&local->fresh, &run->fresh_node);
    else
        heap_remove(&local->fresh, &run->fresh_node);
}

static void plan_next_full_sample(Run *run, usec_t now) {
    bool is_young = now < run->started.monotonic + SAMPLES_PER_AGE * FULL_LATEST;
    if (++run->n_full_samples < FRESH_SAMPLES)
        run->full_sample_at = now + FULL_SOONEST;
    else
        run->full_sample_at = next_tick(now, is_young ? FULL_SOONEST : FULL_LATEST);
}

static void add_run_sample(SampleRound *round, Run *run, bool is_full, usec_t *account) {
    RunSample run_sample = {.account = account, .measurement = run->measurement};
    run_sample.memory_limit = is_sampled(run, LIMIT_ON_MEMORY) ? run->memory_limit : UINT64_MAX;
    if (is_sampled(run, LIMIT_ON_MEMORY) && run->memory_high > 0)
        run_sample.memory_limit = run->memory_high - run->memory_high / GROWS_WITHIN_PART;
    run_sample.reads_processes = !round->counts_memory || is_sampled(run, LIMIT_ON_PIDS);
    run_sample.started = run->announced ? run->started.monotonic : 0;
    run_sample.is_full = is_full;
    memcpy(run_sample.name, run->name, sizeof(run_sample.name));
    memcpy(run_sample.path, run->path, sizeof(run_sample.path));
    VECTOR_PUSH(&round->run_samples, run_sample);
    run->in_round_at = round->at;
}

/* This leaves the run not due in either heap. */
static void add_measured(SampleRound *round, Run *run, usec_t *account) {
    bool is_full = round->at >= run->full_sample_at;
    add_run_sample(round, run, is_full, account);
    if (is_full)
        plan_next_full_sample(run, round->at);
    plan_next_sample(run, round->at);
}

static Run *first_fresh(const Local *local) {
    HeapNode *node = heap_top(&local->fresh);
    return node ? container_of(node, Run, fresh_node) : NULL;
}

static Run *first_measured(const Local *local) {
    HeapNode *node = heap_top(&local->measured);
    return node ? container_of(node, Run, measured_node) : NULL;
}

static void add_due_runs(SampleRound *round) {
    Local *local = round->local;
    usec_t now = round->at;
    Run *run;
    while ((run = first_fresh(local)) && now >= run->full_sample_at)
        add_measured(round, run, NULL);
    for (unsigned n = 0; n < MEASURED_AT_ONCE && now >= local->rest_until &&
                         (run = first_measured(local)) && now >= run->sample_at;
         n++)
        add_measured(round, run, &round->cost_of_measuring);
    if (now < local->fast_round_at)
        return;
    LIST_FOREACH (limited, &local->sampled, Run, sampled)
        if (limited->in_round_at != now)
            add_run_sample(round, limited, false, &round->cost);
}

static void on_due(void *userdata) {
    Local *local = userdata;
    SampleRound *round = xnew(SampleRound);
    *round = (SampleRound){.local = local, .counts_memory = local_has(local, CONTROLLER_MEMORY)};
    round->at = clock_now(CLOCK_MONOTONIC);
    add_due_runs(round);
    if (round->run_samples.n == 0) {
        free(round);
        schedule(local);
        return;
    }
    round->proctrack = proctrack_copy(&local->root->proctrack);
    round->proctrack.staleness = SHORTEST_INTERVAL / 2; /* so that its runs share one list */
    local->sampling = true;
    workers_run(local->sampler, take_samples, on_sampled, round);
}

static usec_t next_round_at(const Local *local) {
    const Run *fresh = first_fresh(local), *measured = first_measured(local);
    usec_t at = list_is_empty(&local->sampled) ? USEC_INFINITY : local->fast_round_at;
    if (fresh)
        at = MIN(at, fresh->full_sample_at);
    if (measured)
        at = MIN(at, MAX(measured->sample_at, local->rest_until));
    return at;
}

static void schedule(Local *local) {
    usec_t at = MAX(next_round_at(local), clock_now(CLOCK_MONOTONIC) + SHORTEST_INTERVAL);
    if (local->closing || local->sampling || at == USEC_INFINITY ||
        (timer_is_started(&local->sample_timer) && local->sample_timer.deadline <= at))
        return;
    timer_start(&local->sample_timer, local->config.loop, at, on_due, local);
}

static bool is_fresh_before(const HeapNode *a, const HeapNode *b) {
    return container_of(a, Run, fresh_node)->full_sample_at <
           container_of(b, Run, fresh_node)->full_sample_at;
}

static bool is_measured_before(const HeapNode *a, const HeapNode *b) {
    return container_of(a, Run, measured_node)->sample_at <
           container_of(b, Run, measured_node)->sample_at;
}

void sample_init(Local *local) {
    list_init(&local->sampled);
    local->fresh.before = is_fresh_before;
    local->measured.before = is_measured_before;
}

void sample_begin(Run *run) {
    if (run->phase >= PHASE_DRAINING && run->exit.empty)
        return;
    run->full_sample_at = run->started.monotonic + FULL_SOONEST;
    plan_next_sample(run, clock_now(CLOCK_MONOTONIC));
    schedule(run->local);
}

void sample_watch(Run *run) {
    list_remove(&run->sampled);
    if (!is_sampled(run, LIMIT_ON_MEMORY) && !is_sampled(run, LIMIT_ON_PIDS) &&
        run->memory_high == 0)
        return;
    list_append(&run->local->sampled, &run->sampled);
    schedule(run->local);
}

void sample_adopt(Run *run) {
    measurement_load(&run->measurement, run_tree(run));
}

/* Counting shared pages once takes a walk of the page tables, which is too slow for the loop. So
 * only a run with a single process is measured here; others get their last sample. */
uint64_t sample_memory(Run *run) {
    TreeSample sample;
    if (!is_sampled(run, LIMIT_ON_MEMORY) && tree_sample(run_tree(run), UINT64_MAX, &sample) >= 0 &&
        sample.processes == 1)
        run->memory = sample.memory;
    return run->memory;
}
