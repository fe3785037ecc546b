/* A sample of the GPUs: each one's health, memory and load, and the processes that use it. */
#pragma once

#include <sys/types.h>

#include "daemon/gpu/gpus.h"
#include "proctrack/tree.h"
#include "protocol/ids.h"

/* For an amount of memory or a load. Loads are percentages of the time. */
#define GPU_UNKNOWN (-1)

typedef struct GpuProcess {
    pid_t pid;
    int64_t memory;
    int load;
    TaskId task; /* 0 if it is outside the scheduler */
    unsigned attempt;

    /* Only of one that is outside. */
    char name[16]; /* empty if it cannot be seen, as from another pid namespace */
    uid_t uid;
    bool is_desktop; /* a display server, or a program that only draws */
} GpuProcess;

typedef struct GpuReading {
    char *fault; /* why it cannot be used; or NULL */
    bool is_exclusive;
    int64_t memory; /* in use, by anyone */
    int load;
    bool lists_processes; /* so one that is not listed does not use it */
    VECTOR(GpuProcess) processes;
} GpuReading;

typedef struct GpuSample {
    usec_t at;                   /* monotonic; 0 if none was taken yet */
    VECTOR(GpuReading) readings; /* one for each GPU of the pool */
    char *fault;                 /* as gpus_fault(), but of now */
    bool has_new_gpus;           /* discovery would now give another result */
} GpuSample;

void gpu_sample_clear(GpuSample *sample);

/* What is kept from one sample to the next. One thread at a time may use it, and all of these may
 * block. */
typedef struct GpuSampler GpuSampler;

GpuSampler *gpu_sampler_new(const Gpus *gpus);
void gpu_sampler_free(GpuSampler *sampler);

/* With no `proctrack`, no process counts as a task's. It leaves NVML open. */
void gpu_sampler_take(GpuSampler *sampler, const Proctrack *proctrack, GpuSample *ret);
/* Closes NVML until it is next needed. */
void gpu_sampler_rest(GpuSampler *sampler);
/* Has NVIDIA's driver hold a cgroup to so many bytes of a GPU. Returns NULL, or why it does not. */
char *gpu_sampler_limit(GpuSampler *sampler, size_t index, const char *folder, uint64_t bytes);
