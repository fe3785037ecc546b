/* Samples the GPUs on a thread of their own, as NVML can block for seconds, and tells the core
 * which of them can be used.
 *
 * It samples only while a task holds a GPU or waits for a check of one, when a client asks, and at
 * growing intervals while something is faulty. At other times NVML is closed. */
#pragma once

#include "daemon/core/core.h"
#include "daemon/gpu/sample.h"
#include "daemon/loop/loop.h"

typedef struct GpuWatch GpuWatch;

typedef struct GpuWatchConfig {
    Loop *loop;
    Core *core;
    Gpus *gpus;
    const Settings *settings;
    const struct Proctrack *(*proctrack)(void *userdata);
    void (*on_sample)(void *userdata, const GpuSample *sample);
    void *userdata;
} GpuWatchConfig;

int gpu_watch_new(const GpuWatchConfig *config, GpuWatch **ret, Error *error);
/* Calls every `done` that is still owed. */
void gpu_watch_free(GpuWatch *watch);

/* Call last in each turn. */
void gpu_watch_run(GpuWatch *watch);

const GpuSample *gpu_watch_latest(const GpuWatch *watch);
/* Returns false if the latest sample is fresh. Otherwise `done` is called with 0, once there is a
 * new one or that has taken too long. */
bool gpu_watch_refresh(GpuWatch *watch, void (*done)(void *userdata, int r), void *userdata);

/* As gpu_sampler_limit(), on the thread. `done` gets NULL or the cause of the failure. */
void gpu_watch_limit(GpuWatch *watch, size_t index, const char *folder, uint64_t bytes,
                     void (*done)(void *userdata, const char *failure), void *userdata);
