/* A spec: the options of some tasks, and what those tasks need in order to start. */
#pragma once

#include "base/clock.h"
#include "base/heap.h"
#include "base/list.h"
#include "protocol/dict.h"
#include "protocol/limits.h"

typedef struct Batch Batch;
typedef struct Queue Queue;
typedef struct Task Task;

typedef enum Resource {
    RESOURCE_CPUS, /* thousandths */
    RESOURCE_MEMORY,
    RESOURCE_GPUS,    /* thousandths */
    RESOURCE_COUNTED, /* the first of those that the settings name */
    RESOURCE_COUNT = RESOURCE_COUNTED + LIMIT_COUNTED,
} Resource;

typedef struct Amounts {
    uint64_t of[RESOURCE_COUNT];
} Amounts;

typedef enum ExecutorKind {
    EXECUTOR_LOCAL,  /* a process here, with resources from the pool */
    EXECUTOR_REMOTE, /* a job on Slurm */
    EXECUTOR_ACTOR,  /* a call that a worker answers */
    EXECUTOR_STORED, /* no command: a file that was put */
    EXECUTOR_KIND_COUNT,
} ExecutorKind;

typedef struct ExecutorTraits {
    const char *kind, *on; /* in a task's record */
    bool runs_command;     /* so it has logs and usage, and can be paused and signalled */
    bool is_remote;        /* another scheduler queues it, and enforces its limits */
} ExecutorTraits;

extern const ExecutorTraits executor_traits[EXECUTOR_KIND_COUNT];

/* All that decides whether a task can start now. */
typedef struct Need {
    Amounts amounts;
    uint64_t gpu_memory;
    usec_t time_limit;      /* 0 for none */
    uint32_t executor_kind; /* an ExecutorKind */
    uint32_t missing;       /* it names a counted resource that the machine no longer has */
} Need;

/* A batch's options, or a variant of them that `set` made for some of its tasks. */
typedef struct Spec {
    Batch *batch;
    uint32_t number; /* within the batch, from 0 */
    Dict options;    /* normalized; see protocol/options.c */

    Need need;
    bool cpus_capped; /* CPUs were asked for, so they are a cap too */
    bool pin;
    uint32_t pids;
    int32_t priority;
    uint32_t retries;
    usec_t grace, linger, retry_delay, begin;
    const char *name, *group; /* or NULL */
    uint32_t streak;          /* how many of its tasks have lately been brief; see prefetch.h */

    Link ready;       /* of Task */
    Task *last_added; /* to `ready`; only a hint */
    Queue *queue;     /* while it has ready tasks and is not throttled */
    Link early;       /* of Task, before `begin` */
    HeapNode begin_node;
} Spec;
