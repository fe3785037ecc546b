#include "daemon/gpu/watch.h"

#include "base/log.h"
#include "daemon/core/drains.h"
#include "daemon/gpu/outside.h"
#include "daemon/loop/workers.h"

#define INTERVAL USEC_PER_SEC
#define REST_PER_WORK 50 /* so measuring takes at most a fiftieth of a core */
#define LONGEST_INTERVAL (10 * USEC_PER_SEC)
#define LONGEST_RETRY (60 * USEC_PER_SEC)
#define CLIENT_PATIENCE (2 * USEC_PER_SEC)
/* Starting NVML can take seconds, so it stays open between tasks that follow one another. */
#define STAYS_OPEN (2 * USEC_PER_SEC)
/* Marks the drains that are this file's to undo, as against an administrator's. */
#define FAULT_PREFIX "fault: "

typedef struct Asker {
    void (*done)(void *userdata, int r);
    void *userdata;
} Asker;

struct GpuWatch {
    GpuWatchConfig config;
    Workers *thread;
    GpuSampler *sampler; /* the thread's */
    GpuSample latest;
    bool is_open, is_closing, is_sampling;
    usec_t interval, retry;
    Timer timer, patience;
    VECTOR(Asker) askers;

    /* The thread's while it samples. */
    Proctrack proctrack;
    GpuSample next;
    usec_t cost;
};

int gpu_watch_new(const GpuWatchConfig *config, GpuWatch **ret, Error *error) {
    GpuWatch *watch = *ret = xnew(GpuWatch);
    *watch = (GpuWatch){.config = *config,
                        .sampler = gpu_sampler_new(config->gpus),
                        .interval = INTERVAL,
                        .retry = INTERVAL};
    bool is_needed = gpus_count(config->gpus) > 0 || gpus_fault(config->gpus);
    return is_needed ? workers_new(config->loop, 1, &watch->thread, error) : 0;
}

static void answer_askers(void *userdata) {
    GpuWatch *watch = userdata;
    __auto_type askers = TAKE(watch->askers, (typeof(watch->askers)){0});
    timer_stop(&watch->patience);
    for (size_t i = 0; i < askers.n; i++)
        askers.items[i].done(askers.items[i].userdata, 0);
    free(askers.items);
}

void gpu_watch_free(GpuWatch *watch) {
    if (!watch)
        return;
    watch->is_closing = true;
    if (watch->thread)
        workers_free(watch->thread);
    answer_askers(watch);
    timer_stop(&watch->timer);
    gpu_sampler_free(watch->sampler);
    gpu_sample_clear(&watch->latest);
    free(watch);
}

static bool is_drained_for_fault(const Core *core, size_t index) {
    return startswith(gpu_drain_reason(core, core->machine.gpus[index].uuid) ?: "", FAULT_PREFIX);
}

static void follow_health(Core *core, size_t index, const char *fault) {
    const Gpu *gpu = &core->machine.gpus[index];
    if (fault && !gpu->drained) {
        _cleanup_free_ char *reason = xasprintf(FAULT_PREFIX "%s", fault);
        log_warning("GPU %zu (%s) is drained: %s", index, gpu->uuid, fault);
        core_drain_gpu(core, gpu->uuid, reason);
    } else if (!fault && is_drained_for_fault(core, index)) {
        log_warning("GPU %zu (%s) works again", index, gpu->uuid);
        core_drain_gpu(core, gpu->uuid, NULL);
    }
}

static void tell_core(GpuWatch *watch) {
    Core *core = watch->config.core;
    uint64_t foreign = 0, exclusive = 0;
    bool has_faulty_gpu = false;
    for (size_t i = 0; i < watch->latest.readings.n; i++) {
        const GpuReading *reading = &watch->latest.readings.items[i];
        follow_health(core, i, reading->fault);
        has_faulty_gpu |= reading->fault != NULL;
        foreign |= (uint64_t)gpu_is_used_outside(reading, watch->config.settings) << i;
        exclusive |= (uint64_t)reading->is_exclusive << i;
    }
    gpus_note_faulty(watch->config.gpus, has_faulty_gpu);
    core_set_exclusive_gpus(core, exclusive);
    core_set_foreign_gpus(core, foreign);
}

static bool has_fault(const GpuWatch *watch) {
    const Core *core = watch->config.core;
    bool found = watch->latest.at > 0 ? watch->latest.fault : gpus_fault(watch->config.gpus);
    for (size_t i = 0; i < core->machine.n_gpus; i++)
        found |= core->machine.gpus[i].drained && is_drained_for_fault(core, i);
    return found;
}

static void take_sample(void *userdata) {
    GpuWatch *watch = userdata;
    usec_t before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    gpu_sampler_take(watch->sampler, &watch->proctrack, &watch->next);
    watch->cost = clock_now(CLOCK_THREAD_CPUTIME_ID) - before;
}

static void on_sampled(void *userdata) {
    GpuWatch *watch = userdata;
    proctrack_clear(&watch->proctrack);
    watch->is_sampling = false;
    gpu_sample_clear(&watch->latest);
    watch->latest = watch->next;
    if (watch->is_closing)
        return;
    watch->interval = MIN(MAX(watch->cost * REST_PER_WORK, INTERVAL), LONGEST_INTERVAL);
    tell_core(watch);
    watch->retry = has_fault(watch) ? MIN(watch->retry * 2, LONGEST_RETRY) : INTERVAL / 2;
    watch->config.on_sample(watch->config.userdata, &watch->latest);
    answer_askers(watch);
}

static void close_nvml(void *sampler) {
    gpu_sampler_rest(sampler);
}

static void do_nothing(_unused_ void *userdata) {
}

static usec_t next_sample_at(const GpuWatch *watch) {
    const Core *core = watch->config.core;
    usec_t last = watch->latest.at;
    if (watch->askers.n > 0)
        return 0;
    if (core->wants_gpu_check)
        return core->gpus_checked_at > 0 ? core->gpus_checked_at + INTERVAL : 0;
    if (core->load.amounts.of[RESOURCE_GPUS] > 0)
        return last + watch->interval;
    return has_fault(watch) ? last + watch->retry : USEC_INFINITY;
}

void gpu_watch_run(GpuWatch *watch) {
    timer_stop(&watch->timer);
    if (!watch->thread || watch->is_sampling)
        return;

    usec_t now = watch->config.core->now.monotonic, due = next_sample_at(watch);
    if (due <= now) {
        watch->proctrack = proctrack_copy(watch->config.proctrack(watch->config.userdata));
        watch->is_open = watch->is_sampling = true;
        workers_run(watch->thread, take_sample, on_sampled, watch);
        return;
    }
    if (watch->is_open && watch->config.core->load.amounts.of[RESOURCE_GPUS] == 0) {
        usec_t close_at = watch->latest.at + STAYS_OPEN;
        watch->is_open = close_at > now;
        if (watch->is_open)
            due = MIN(due, close_at);
        else
            workers_run(watch->thread, close_nvml, do_nothing, watch->sampler);
    }
    /* The timer only wakes the loop, so that this runs again. */
    timer_start(&watch->timer, watch->config.loop, due, do_nothing, NULL);
}

const GpuSample *gpu_watch_latest(const GpuWatch *watch) {
    return &watch->latest;
}

bool gpu_watch_refresh(GpuWatch *watch, void (*done)(void *userdata, int r), void *userdata) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    if (!watch->thread || watch->is_closing ||
        (watch->latest.at > 0 && now < watch->latest.at + watch->interval))
        return false;
    VECTOR_PUSH(&watch->askers, (Asker){done, userdata});
    if (!timer_is_started(&watch->patience))
        timer_start(&watch->patience, watch->config.loop, now + CLIENT_PATIENCE, answer_askers,
                    watch);
    return true;
}

typedef struct LimitJob {
    GpuSampler *sampler;
    size_t index;
    char *folder, *failure;
    uint64_t bytes;
    void (*done)(void *userdata, const char *failure);
    void *userdata;
} LimitJob;

static void set_limit(void *userdata) {
    LimitJob *job = userdata;
    job->failure = gpu_sampler_limit(job->sampler, job->index, job->folder, job->bytes);
}

static void on_limit_set(void *userdata) {
    LimitJob *job = userdata;
    job->done(job->userdata, job->failure);
    free(job->folder);
    free(job->failure);
    free(job);
}

void gpu_watch_limit(GpuWatch *watch, size_t index, const char *folder, uint64_t bytes,
                     void (*done)(void *userdata, const char *failure), void *userdata) {
    LimitJob *job = xnew(LimitJob);
    *job = (LimitJob){watch->sampler, index, xstrdup(folder), NULL, bytes, done, userdata};
    watch->is_open = true;
    workers_run(watch->thread, set_limit, on_limit_set, job);
}
