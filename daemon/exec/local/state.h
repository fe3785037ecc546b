/* The state that the files of the local executor share.
 *
 * A Run follows one attempt's tree (proctrack/tree.h) from its creation to its removal. An event (a
 * message from the keeper, a timer, a control) only records what was learnt and calls
 * run_advance(), which takes whatever step is due. A step that fails for lack of a descriptor is
 * taken again on a timer.
 *
 * local.c has the executor's operations, and link.c reads the keeper's events. Both call
 * advance.c, which calls a file for each step: orphan.c, control.c, leftovers.c and end.c. */
#pragma once

#include "daemon/exec/local/connect.h"
#include "daemon/exec/local/local.h"
#include "daemon/exec/local/measurement.h"
#include "daemon/loop/workers.h"
#include "protocol/keeper.h"

static_assert(START_HELD == KEEPER_HELD, "the keeper holds all that a start request hands over");

typedef struct Local Local;
typedef struct UserCgroup UserCgroup;

typedef enum Phase {
    PHASE_DELAYED,  /* its start is held back; it has no tree */
    PHASE_SENT,     /* the keeper has been asked to start it */
    PHASE_RUNNING,  /* the keeper watches its main process */
    PHASE_UNKNOWN,  /* no keeper knows it, so its tree must tell whether it began */
    PHASE_ORPHANED, /* its keeper died, and the daemon watches its main process */
    PHASE_DRAINING, /* its main process is gone */
    PHASE_ENDED,    /* its end is reported; it waits to be released */
} Phase;

/* How the main process ended. */
typedef struct Exit {
    bool known;
    int status;  /* as from wait() */
    usec_t at;   /* or 0 */
    bool empty;  /* the keeper found the tree empty */
    CgroupIo io; /* of the main process, and of the children that were waited for */
    StartStep failed_step;
    int cause;
    char *subject;
} Exit;

/* A timer whose waits double. */
typedef struct Backoff {
    Timer timer;
    usec_t wait; /* the last one; 0 starts over */
} Backoff;

/* What a run uses of one GPU, or of all its GPUs. Either may be GPU_UNKNOWN. */
typedef struct GpuUse {
    int64_t memory;
    int load;
} GpuUse;

/* What its samples add up to. */
typedef struct GpuTotals {
    uint64_t peak_memory;  /* on any one of its GPUs */
    usec_t measured, busy; /* for how long its load was known, and that time weighted by the load */
    usec_t idle;           /* since it last used them, without pauses */
    usec_t warned_at;      /* `idle` at that time */
    bool was_warned;
    bool had_neighbours; /* other tasks had shares of its GPU */
} GpuTotals;

typedef struct GpuRun {
    uint64_t limit; /* of memory; or 0 */
    GpuTotals totals;
    usec_t sampled_at; /* monotonic; or 0 */
    GpuUse now;
    VECTOR(GpuUse) cards;
} GpuRun;

typedef struct Run {
    char name[KEEPER_NAME_SIZE];
    char path[KEEPER_PATH_SIZE]; /* of its cgroup, from the tasks' cgroup */
    UserCgroup *user_cgroup;     /* its cgroup's parent; NULL for the tasks' cgroup, or a stray */
    Local *local;
    /* NULL until it is adopted; for good if it is a stray, which belongs to no stored attempt. */
    Attempt *attempt;
    Phase phase;
    uint64_t root_identity; /* TaskRoot.identity when it was started */
    bool known_to_keeper;   /* the present keeper has it */
    bool adopted;           /* from an earlier daemon */
    bool announced;         /* it was reported as running */
    pid_t pid;              /* or 0 */
    int pidfd;              /* or -1; a run can do without */
    int held[START_HELD];   /* from the keeper, until it is announced; or -1 */
    Instant started;
    usec_t born_by; /* of an orphan: a CLOCK_BOOTTIME after its main process was forked */
    Exit exit;
    Backoff backoff;
    Watch watch; /* of an orphan's pidfd, or of its tree while it drains */
    Link link;   /* in Local.runs or Local.delayed */

    int step_locks; /* exec.c: the file that its steps share; or -1 */

    /* leftovers.c */
    usec_t lingers_since; /* monotonic; 0 until its main process is found to have left some */
    bool killed_leftovers;

    /* control.c */
    unsigned effects; /* still to be done */
    uint64_t signals, main_signals, step_signals;
    bool terminated;
    Backoff control_backoff;

    /* limits.c and cores.c */
    uint8_t enforced[LIMIT_ON_COUNT];
    uint64_t memory_limit, pids_limit;
    uint64_t memory_high; /* its reservation, if that can grow; else 0 */
    bool idle;
    bool had_io_limits; /* now or earlier; for io-limits.c */
    bool oom_first;     /* its processes have the highest OOM score */
    bool oom_score_is_known;
    cpu_set_t *cores; /* or NULL for all */
    uint64_t core_load;

    /* sample.c */
    Measurement measurement;
    uint64_t memory;      /* at its last sample, without page cache */
    uint64_t peak_memory; /* with page cache, as far as the daemon has seen it */
    uint64_t largest_rss; /* of a process that was waited for; 0 until the main one has ended */
    Link sampled;         /* in Local.sampled */
    usec_t full_sample_at, sample_at; /* monotonic; the second may be of memory alone */
    usec_t in_round_at;               /* when the last round that had it began */
    unsigned n_full_samples;
    HeapNode fresh_node, measured_node;

    GpuRun gpu; /* gpu-use.c */
} Run;

struct Local {
    Executor executor;
    LocalConfig config;
    TaskRoot *root;
    char *linger_file; /* NULL if logging out ends nothing anyway */
    bool confining;    /* a BPF device filter restricts the GPUs */
    bool adopted_all, closing;
    /* Always run_advance(). The files that it calls re-enter it through this, from their timers and
     * watches. */
    void (*advance)(Run *run);

    Link runs;
    void *by_name;         /* a tsearch() tree of the same */
    size_t n_fds, max_fds; /* that runs keep open */
    Link delayed;          /* of Run */
    Backoff delay;
    bool delayed_again; /* a start was delayed since the last retry */

    /* link.c and requests.c */
    Connector connector; /* belongs to connect_worker while there is no channel */
    int connect_result;
    Workers *connect_worker;
    Channel *channel;
    Watch watch;
    pid_t keeper_pid;
    usec_t connected_at;   /* monotonic */
    bool complained;       /* a failure to connect was logged since the last success */
    bool ready;            /* the keeper has reported all its children */
    bool can_prefetch;     /* the keeper can hold prefetched starts */
    bool passes_cores;     /* and gives each the cores of the task whose slot it takes */
    bool has_user_cgroups; /* the scheduler is shared, and the keeper can start tasks in them */
    bool urgent;           /* a request other than a release is queued */
    Timer lazy_flush;
    Backoff reconnect;

    /* limits.c, cores.c and sample.c */
    Workers *modifier, *sampler;
    uint64_t pool_memory;
    bool kernel_counts_peak; /* it takes the memory controller, and Linux 5.19 */
    cpu_set_t cores;
    uint64_t core_loads[CPU_SETSIZE]; /* thousandths */
    Link sampled;  /* of Run: those whose limit or reservation hangs on sampling */
    Heap measured; /* all that run, by `sample_at` */
    Heap fresh;    /* those that are owed one of their first full samples, by `full_sample_at` */
    usec_t rest_until, fast_round_at; /* monotonic: when `measured` and `sampled` are served next */
    Timer sample_timer;
    bool sampling;

    /* user-cgroups.c */
    Link user_cgroups;
    void *user_cgroups_by_name; /* a tsearch() tree of the same */
    Timer recount_timer;
    usec_t counted_at; /* monotonic */
    struct {
        uint64_t cpus, memory, n_starts;
    } counted; /* the core's totals at that time */
};

static inline Tree run_tree(const Run *run) {
    return tree_at(&run->local->root->proctrack, run->path);
}

/* For the files of controllers. All else goes through run_tree(), which needs no cgroup. */
static inline Cgroup run_cgroup(const Run *run) {
    return tree_folder(run_tree(run));
}

static inline bool local_has(const Local *local, Controller controller) {
    return controllers_have(local->root->controllers, controller);
}

/* Whether a negative errno is a temporary lack of descriptors, processes or memory. */
static inline bool is_shortage(int r) {
    return r == -EMFILE || r == -ENFILE || r == -EAGAIN || r == -ENOMEM;
}
