/* A spec: the options of some tasks, and what those tasks need in order to start. */
#pragma once

#include "base/clock.h"
#include "base/heap.h"
#include "base/list.h"
#include "base/units.h"
#include "protocol/dict.h"
#include "protocol/limits.h"

typedef struct Batch Batch;
typedef struct Profile Profile;
typedef struct Queue Queue;
typedef struct RunQueue RunQueue;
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
    EXECUTOR_WARM,   /* a call that holds resources here, and runs in a worker pool's worker */
    EXECUTOR_KIND_COUNT,
} ExecutorKind;

typedef struct ExecutorTraits {
    const char *kind, *on; /* in a task's record */
    bool runs_command;     /* so it has logs and usage, and can be paused and signalled */
    bool is_remote;        /* another scheduler queues it, and enforces its limits */
    bool runs_in_worker;   /* its attempts have a worker as their `partner` */
    bool holds_resources;  /* of this machine */
} ExecutorTraits;

extern const ExecutorTraits executor_traits[EXECUTOR_KIND_COUNT];

/* All that decides whether a task can start now. */
typedef struct Need {
    Amounts amounts;
    uint64_t gpu_memory;
    uint64_t unfit_gpus;    /* a mask of those that are not of its model */
    usec_t time_limit;      /* 0 for none */
    usec_t duration;        /* the same, or less if that was learnt; USEC_INFINITY if unknown */
    uint32_t executor_kind; /* an ExecutorKind */
    uint32_t missing;       /* it names a counted resource that the machine no longer has */
} Need;

/* The queue of a task that names none. */
#define DEFAULT_QUEUE "default"

/* A view of bytes that may include NUL. */
typedef struct Bytes {
    const char *data;
    size_t size;
} Bytes;

typedef enum SpecFlag {
    SPEC_HELD = 1 << 0,     /* `set` cannot change it once the task has started anywhere */
    SPEC_SENT = 1 << 1,     /* `set` cannot change it once the task was sent to Slurm */
    SPEC_QUEUED = 1 << 2,   /* `set` cannot change it while the task is in Slurm's queue */
    SPEC_NO_CALL = 1 << 3,  /* it has no effect on a call to an actor */
    SPEC_FOR_MANY = 1 << 4, /* it has no effect on a submit that makes one task */
    SPEC_LASTS = 1 << 5,    /* it still matters when a key finds a task that has ended */
    SPEC_SHOWS_0 = 1 << 6,  /* the record's "limits" has it even if it is 0 */
} SpecFlag;

/* A task's options. A row gives the type and name of a member of Spec, the option's key, its
 * default, its SpecFlags, and any further members of SpecOption. Units are as in OptionType.
 *
 * spec_parse() adjusts the defaults of "cpus" and "linger", and that of "grace" is a setting. Only
 * protocol/ reads "bash" and "inheritance", and "audit" is only shown, so they have no row. */
// clang-format off
#define SPEC_OPTIONS(X)                                                                            \
    /* Limits, in the order of the record. */                                                      \
    X(uint64_t, cpus, "cpus", MILLI, SPEC_SENT | SPEC_NO_CALL | SPEC_LASTS)                        \
    X(bool, pin, "pin", false, SPEC_HELD | SPEC_NO_CALL | SPEC_SHOWS_0, .limit = "pin",            \
      .not_on_slurm = "Slurm binds a job to its cores where it is set up to")                      \
    X(uint64_t, mem, "mem", 0, SPEC_SENT | SPEC_NO_CALL, .limit = "memory")                        \
    X(bool, mem_auto, "mem-auto", false, SPEC_SENT | SPEC_NO_CALL, .limit = "memory_auto",         \
      .flag = "mem auto", .not_on_slurm = "give --mem a size; 'cgsched advise' suggests one")      \
    X(uint32_t, pids, "pids", 0, SPEC_SENT | SPEC_NO_CALL, .limit = "pids",                        \
      .not_on_slurm = "Slurm has no such limit")                                                   \
    X(uint64_t, io_max, "io-max", 0, SPEC_SENT | SPEC_NO_CALL, .limit = "io_max",                  \
      .not_on_slurm = "Slurm has no such limit")                                                   \
    X(uint32_t, io_weight, "io-weight", 0, SPEC_SENT | SPEC_NO_CALL, .limit = "io_weight",         \
      .not_on_slurm = "Slurm has no such limit")                                                   \
    X(uint64_t, gpus, "gpus", 0, SPEC_HELD | SPEC_NO_CALL | SPEC_LASTS, .limit = "gpus",           \
      .unit = MILLI)                                                                               \
    X(uint64_t, gpu_mem, "gpu-mem", 0, SPEC_HELD | SPEC_NO_CALL, .limit = "gpu_memory",            \
      .not_on_slurm = "ask for a kind of GPU, as in --gpus a100:1")                                \
    X(bool, gpu_mem_auto, "gpu-mem-auto", false, SPEC_HELD | SPEC_NO_CALL,                         \
      .limit = "gpu_memory_auto", .flag = "gpu-mem auto",                                          \
      .not_on_slurm = "ask for a kind of GPU, as in --gpus a100:1")                                \
    X(usec_t, time, "time", 0, SPEC_SENT, .limit = "time", .unit = USEC_PER_SEC)                   \
    X(usec_t, grace, "grace", 0, SPEC_SHOWS_0, .limit = "grace", .unit = USEC_PER_SEC)             \
    X(usec_t, linger, "linger", 2 * USEC_PER_SEC, SPEC_SENT | SPEC_NO_CALL | SPEC_SHOWS_0,         \
      .limit = "linger", .unit = USEC_PER_SEC)                                                     \
    X(uint32_t, retries, "retries", 0, SPEC_SHOWS_0, .limit = "retries")                           \
    X(bool, grow, "grow", false, SPEC_SENT | SPEC_NO_CALL, .limit = "grow",                        \
      .not_on_slurm = "retry it with higher limits instead")                                       \
    X(StringList, resource, "resource", {0}, SPEC_HELD, .limit = "resources",                      \
      .not_on_slurm = "ask for one of Slurm's, as in --sbatch=--licenses=NAME:1")                  \
    /* Labels, and when it runs. */                                                                \
    X(const char *, name, "name", NULL, SPEC_LASTS)                                                \
    X(const char *, group, "group", NULL, SPEC_LASTS)                                              \
    X(StringList, tag, "tag", {0}, SPEC_LASTS)                                                     \
    X(const char *, gpu_model, "gpu-model", NULL, SPEC_HELD | SPEC_NO_CALL)                        \
    X(const char *, queue_name, "queue", NULL, SPEC_HELD | SPEC_NO_CALL)                           \
    X(bool, preemptible, "preemptible", false, SPEC_HELD | SPEC_NO_CALL,                           \
      .not_on_slurm = "choose a partition that Slurm pre-empts")                                   \
    X(bool, preempt, "preempt", false, SPEC_SENT | SPEC_NO_CALL,                                   \
      .not_on_slurm = "Slurm pre-empts by partition or QOS")                                       \
    X(uint64_t, signal, "signal", 0, SPEC_SENT | SPEC_NO_CALL,                                     \
      .not_on_slurm = "start the program with srun, and give --sbatch=--signal=USR1@60")           \
    X(const char *, signal_to, "signal-to", NULL, SPEC_SENT | SPEC_NO_CALL,                        \
      .not_on_slurm = "start the program with srun, and give --sbatch=--signal=USR1@60")           \
    X(const char *, key, "key", NULL, 0)                                                           \
    X(const char *, notify, "notify", NULL, 0)                                                     \
    X(usec_t, retry_delay, "retry-delay", USEC_PER_SEC, 0)                                         \
    X(usec_t, begin, "begin", 0, SPEC_QUEUED)                                                      \
    X(usec_t, begin_shift, "begin-shift", 0, SPEC_QUEUED) \
    X(usec_t, every, "every", 0, 0)                                                                \
    X(int32_t, priority, "priority", 0, SPEC_QUEUED)                                               \
    X(uint32_t, max_running, "max-running", 0, SPEC_FOR_MANY)                                      \
    X(bool, fail_fast, "fail-fast", false, SPEC_FOR_MANY)                                          \
    X(bool, hold, "hold", false, 0)                                                                \
    X(bool, pure, "pure", false, 0)                                                                \
    X(bool, no_sync, "no-sync", false, 0)                                                          \
    X(bool, temporary, "temporary", false, 0)                                                      \
    X(bool, detach, "detach", false, 0)                                                            \
    X(uint32_t, max_failures, "max-failures", 0, SPEC_FOR_MANY)                                    \
    /* The command. */                                                                             \
    X(StringList, argv, "argv", {0}, 0)                                                            \
    X(StringList, env, "env", {0}, SPEC_HELD | SPEC_NO_CALL)                                       \
    X(StringList, env_pattern, "env-pattern", {0}, SPEC_NO_CALL)                                   \
    X(Bytes, script, "script", {0}, SPEC_NO_CALL, .flag = "copy",                                  \
      .not_on_slurm = "keep the script in a folder that the nodes can read")                       \
    X(bool, shell, "shell", false, SPEC_NO_CALL)                                                   \
    X(bool, unbuffered, "unbuffered", false, SPEC_NO_CALL)                                         \
    X(bool, tmp, "tmp", false, SPEC_NO_CALL,                                                       \
      .not_on_slurm = "a cluster sets TMPDIR itself; ask for room with --sbatch=--tmp=10G")        \
    X(bool, foreground, "foreground", false, 0)                                                    \
    X(bool, terminal, "terminal", false, 0)                                                        \
    X(uint32_t, umask, "umask", 022, 0)                                                            \
    X(const char *, cwd, "cwd", NULL, 0)                                                           \
    X(const char *, folder, "folder", NULL, 0)                                                     \
    X(const char *, output, "output", NULL, SPEC_NO_CALL)                                          \
    X(const char *, error, "error", NULL, SPEC_NO_CALL)                                            \
    X(bool, append, "append", false, SPEC_NO_CALL,                                                 \
      .not_on_slurm = "redirect in a shell line, as in --shell 'CMD >>FILE'")                      \
    X(bool, shared_output, "shared-output", false, SPEC_NO_CALL,                                   \
      .not_on_slurm = "Slurm opens a job's output that way itself")                                \
    X(const char *, timeout_note, "timeout-note", NULL, SPEC_NO_CALL,                              \
      .not_on_slurm = "Slurm writes a note of its own")                                            \
    X(bool, literal, "literal", false, 0)                                                          \
    X(const char *, user_name, "user-name", NULL, 0)                                               \
    X(const char *, stdin_file, "stdin-file", NULL, SPEC_NO_CALL)                                  \
    X(StringList, reads, "reads", {0}, SPEC_NO_CALL)                                               \
    X(StringList, writes, "writes", {0}, SPEC_NO_CALL)                                             \
    X(Bytes, stdin_data, "stdin-data", {0}, SPEC_NO_CALL)                                          \
    /* Slurm. */                                                                                   \
    X(const char *, on, "on", NULL, 0)                                                             \
    X(const char *, partition, "partition", NULL, 0)                                               \
    X(const char *, account, "account", NULL, 0)                                                   \
    X(const char *, node, "node", NULL, 0)                                                         \
    X(StringList, sbatch, "sbatch", {0}, 0)                                                        \
    /* Actors, and calls to them. */                                                               \
    X(const char *, actor, "actor", NULL, 0)                                                       \
    X(const char *, protocol, "protocol", NULL, 0)                                                 \
    X(Bytes, payload, "payload", {0}, 0)                                                           \
    X(usec_t, idle, "idle", USEC_INFINITY, 0)                                                      \
    X(uint32_t, replicas, "replicas", 0, 0)                                                        \
    X(int32_t, min_replicas, "min-replicas", -1, 0)                                                \
    X(uint32_t, restarts, "restarts", 10, 0)                                                       \
    X(bool, in_pool, "pool", false, 0)                                                             \
    X(int32_t, worker, "worker", -1, 0)                                                            \
    /* Set by the daemon itself. */                                                                \
    X(bool, is_pool_worker, "pool-worker", false, 0)                                               \
    X(bool, move, "move", false, 0)                                                                \
    X(bool, put, "put", false, 0)                                                                  \
    X(bool, notification, "notification", false, 0)                                                \
    X(uint64_t, mem_floor, "mem-floor", 0, 0)                                                      \
    X(StringList, locked, "locked", {0}, 0)                                                        \
    X(uint64_t, gpu_mem_floor, "gpu-mem-floor", 0, 0)                                              \
    X(bool, patterns, "patterns", false, 0)
// clang-format on

/* A batch's options, or a variant of them that `set` made for some of its tasks. */
typedef struct Spec {
    Batch *batch;
    Dict options; /* the stored form, normalized by protocol/options.c; strings point into it */

#define SPEC_MEMBER(type, member, ...) type member;
    SPEC_OPTIONS(SPEC_MEMBER)
    bool cpus_capped; /* CPUs were asked for, so they are a cap too */
    bool uses_slot;   /* its command or variables have {%} */
    uint32_t number;  /* within the batch, from 0 */
    Queue *queue;     /* may be NULL until its batch has joined the core */
    uint32_t n_claims;
    Profile *profile; /* once it has been in a run queue, if it runs here */
    Link profile_link;
    Need need;
    uint32_t streak; /* how many of its tasks have lately been brief; see prefetch.h */
    uint32_t mark;

    Link ready;         /* of Task */
    Task *last_added;   /* to `ready`; only a hint */
    RunQueue *runqueue; /* while it has ready tasks and is not throttled */
    Link admitted_link; /* in Core.admitted_calls */
    Link early;         /* of Task, before `not_before` */
    usec_t not_before;  /* `begin`, or the next time of a task that recurs */
    HeapNode begin_node;
} Spec;

static inline const char *spec_queue_name(const Spec *spec) {
    return spec->queue_name ?: DEFAULT_QUEUE;
}

static inline bool spec_holds_resources(const Spec *spec) {
    return executor_traits[spec->need.executor_kind].holds_resources;
}

/* Whether it is the task that stands for a worker pool, and never runs. */
static inline bool spec_is_worker_pool(const Spec *spec) {
    return spec->in_pool && spec->replicas > 0;
}

/* Whether it is a call to an actor or a worker pool, wherever it runs. */
static inline bool spec_is_call(const Spec *spec) {
    return spec->actor && spec->replicas == 0;
}

/* A call has a `protocol` only if that is "task", which gives it logs, inputs and a draft of its
 * result, as a command has. */
static inline bool spec_has_files(const Spec *spec) {
    return executor_traits[spec->need.executor_kind].runs_command || spec->protocol;
}

/* Whether it asks for part of a GPU. With whole ones, --gpu-mem only says how large they must be.
 */
static inline bool spec_shares_gpu(const Spec *spec) {
    return spec->gpus < MILLI && (spec->gpus > 0 || spec->gpu_mem > 0);
}

typedef enum SpecType {
    SPEC_BOOL,
    SPEC_32,
    SPEC_64,
    SPEC_STRING,
    SPEC_LIST,
    SPEC_BYTES,
} SpecType;

/* A row of SPEC_OPTIONS. */
typedef struct SpecOption {
    const char *key;
    SpecType type;
    size_t offset;
    unsigned flags;
    const char *limit;        /* its key in the record's "limits"; or NULL */
    uint64_t unit;            /* the record shows it divided by this; 0 for a whole number */
    const char *flag;         /* its flag without the dashes, if that is not its key */
    const char *not_on_slurm; /* if set, Slurm refuses the option, with this advice */
} SpecOption;

#define SPEC_ROW(type, member, ...) SPEC_ROW_##member,
enum {
    SPEC_OPTIONS(SPEC_ROW) SPEC_ROW_COUNT
};

extern const SpecOption spec_options[SPEC_ROW_COUNT];

#define SPEC_OPTION_FOREACH(option)                                                                \
    for (const SpecOption *option = spec_options; option < spec_options + SPEC_ROW_COUNT; option++)

/* Whether the member's option was given, even if with its default value. */
#define spec_has(spec, member) dict_has(&(spec)->options, spec_options[SPEC_ROW_##member].key)

/* Fills in the options' members, `cpus_capped` and `need.executor_kind`, and zeroes the rest. The
 * spec borrows `options`, which must not change while it is in use. */
void spec_parse(Spec *spec, const Dict *options);
ExecutorKind executor_kind_of(const Dict *options);

/* NULL if the key has no row. */
const SpecOption *spec_option(const char *key);
/* The member of a string option. The key must have a row. */
const char *spec_string(const Spec *spec, const char *key);
/* The key of the first row that has one of the flags and is in `options`; or NULL. */
const char *spec_find_flagged(const Dict *options, unsigned flags);
/* Adds the options whose rows have a `limit`. */
void spec_describe_limits(const Spec *spec, Dict *limits);
