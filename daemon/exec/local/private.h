/* What the files of the local executor share.
 *
 * A Run follows one cgroup from its making to its removal. Events only record what was learnt and
 * call run_advance(), which looks at the run and takes whatever step is due; a step that fails for
 * want of a descriptor is taken again on a timer. */
#pragma once

#include "daemon/exec/local/connect.h"
#include "daemon/exec/local/local.h"
#include "daemon/loop/workers.h"
#include "protocol/keeper.h"

static_assert(START_HELD == KEEPER_HELD, "the keeper holds all that a launch hands over");

typedef struct Local Local;

typedef enum Phase {
    PHASE_DELAYED,  /* its start is held back; it has no cgroup */
    PHASE_SENT,     /* the keeper has been asked to start it */
    PHASE_RUNNING,  /* the keeper watches its main process */
    PHASE_UNKNOWN,  /* no keeper knows it, so its cgroup must tell whether it began */
    PHASE_ORPHANED, /* its keeper died, and the daemon watches its main process */
    PHASE_DRAINING, /* its main process is gone */
    PHASE_ENDED,    /* and reported; it waits to be released */
} Phase;

/* How the main process ended. */
typedef struct Exit {
    bool known;
    int status; /* as from wait() */
    usec_t at;  /* or 0 */
    bool empty; /* the keeper found its cgroup so */
    StartStep failed_step;
    int cause;
    char *subject;
} Exit;

/* A timer whose waits double. */
typedef struct Backoff {
    Timer timer;
    usec_t wait; /* the last one; 0 starts over */
} Backoff;

typedef struct Run {
    char name[KEEPER_NAME_SIZE];
    Local *local;
    Attempt *attempt; /* NULL for a stray, or until it is adopted */
    Phase phase;
    uint64_t cgroup_root; /* the identity of the tasks' cgroup that it was started in */
    bool known_to_keeper; /* the present keeper has it */
    bool adopted;         /* from an earlier daemon */
    bool announced;       /* as running */
    pid_t pid;            /* or 0 */
    int pidfd;            /* or -1; a run can do without */
    int held[START_HELD]; /* from the keeper, until it is announced; or -1 */
    Instant started;
    usec_t born_by; /* of an orphan: a CLOCK_BOOTTIME after its main process was forked */
    Exit exit;
    Backoff backoff;
    Watch watch; /* of an orphan's pidfd, or of cgroup.events while it drains */
    Link link;   /* among the runs, or the delayed */

    /* leftovers.c */
    usec_t lingers_since; /* monotonic; 0 until its main process is found to have left some */
    bool killed_leftovers;

    /* control.c */
    unsigned effects; /* still to be done */
    uint64_t signals, main_signals;
    bool terminated;
    Backoff control_backoff;

    /* limits.c, cores.c and sample.c */
    uint8_t enforced[LIMIT_ON_COUNT];
    uint64_t memory_limit, pids_limit;
    bool idle;
    cpu_set_t *cores; /* or NULL for all */
    uint64_t core_load;
    uint64_t memory, peak_memory; /* where no controller counts them */
    Link sampled; /* among those that are sampled for a limit, or only for their peak */
} Run;

struct Local {
    Executor executor;
    LocalConfig config;
    CgroupRoot *cgroup_root;
    char *linger_file; /* NULL if logging out ends nothing anyway */
    bool confining;    /* a device filter holds the GPUs */
    bool adopted_all, closing;

    Link runs;
    void *by_name;         /* a tsearch() tree of the same */
    size_t n_fds, max_fds; /* that runs keep open */
    Link delayed;          /* of Run */
    Backoff delay;
    bool delayed_again; /* since the last retry */

    /* link.c */
    Connector connector; /* the worker's while there is no channel */
    int connect_result;
    Workers *connect_worker;
    Channel *channel;
    Watch watch;
    pid_t keeper_pid;
    usec_t connected_at; /* monotonic */
    bool complained;     /* of not reaching it, since it was last reached */
    bool ready;          /* the keeper has told all that it holds */
    bool can_prefetch;   /* it can keep starts on standby */
    bool urgent;         /* a start is queued */
    Timer lazy_flush;
    Backoff reconnect;

    /* limits.c, cores.c and sample.c */
    Workers *modifier, *sampler;
    uint64_t pool_memory;
    bool kernel_counts_peak; /* it takes the memory controller, and Linux 5.19 */
    cpu_set_t cores;
    uint64_t core_loads[CPU_SETSIZE]; /* thousandths */
    Link sampled;                     /* of Run: those with a limit that sampling holds */
    Link measured; /* of Run: the others whose peak the kernel does not count; next one first */
    usec_t measure_at, last_start; /* monotonic */
    Timer sample_timer;
    bool sampling;
};

typedef struct AttemptName {
    char text[KEEPER_NAME_SIZE];
} AttemptName;

static inline Cgroup run_cgroup(const Run *run) {
    return cgroup_at(run->local->cgroup_root->tasks_fd, run->name);
}

/* Whether an error is a want of something that others give back. */
static inline bool is_shortage(int r) {
    return r == -EMFILE || r == -ENFILE || r == -EAGAIN || r == -ENOMEM;
}

/* run.c: from start to end */
void backoff_start(Backoff *backoff, Loop *loop, usec_t first, void (*due)(void *), void *userdata);
AttemptName attempt_name(const Attempt *attempt);
Run *run_find(Local *local, const char *name);
/* Any but a delayed one is listed and can be found. */
Run *run_new(Local *local, const char *name, Phase phase);
void run_free(Run *run);
/* Takes the pidfd, and keeps it if descriptors are plenty. */
void run_keep_pidfd(Run *run, int pidfd);
void run_enter(Run *run, Phase phase);
/* May free the run. */
void run_advance(Run *run);
void run_retry(Run *run);
/* The same, but no later than a monotonic time. */
void run_retry_by(Run *run, usec_t latest);
/* Removes every trace of a run whose cgroup is empty, and parts it from its attempt. */
void run_discard(Run *run);

/* start.c */
void start_attempt(Local *local, Attempt *attempt, const StartRequest *start_request);
/* Holds an attempt back that has no run, and later reports it as unstarted. */
void start_delay(Local *local, Attempt *attempt, int cause);
/* Discards a run that certainly never began, and says so. */
void start_give_up(Run *run);
/* The keeper is back, so those that are held back may go. */
void start_resume(Local *local);

/* orphan.c: each moves the run on to another phase, or arranges to be called again */
void orphan_investigate(Run *run);
void orphan_watch(Run *run);

/* leftovers.c: the processes that are left when the main process has ended */
/* Lets them linger or kills them, and arranges for run_advance() to be called again. */
void leftovers_handle(Run *run);
/* Adds the names of those that were killed to the record's detail and message. */
void leftovers_describe(const Run *run, const Outcome *outcome, Dict *detail, Buffer *message);

/* end.c */
void end_report(Run *run);
void end_measure(const Run *run, Usage *usage);

/* control.c */
void control_apply(Run *run);

/* link.c: the connection to the keeper */
int link_open(Local *local, Error *error);
void link_close(Local *local);
int link_start(Local *local, const Dict *request, Descriptors *descriptors);
/* `op` is KEEPER_PROCEED or KEEPER_RECALL. */
void link_steer(Local *local, const char *op, const char *name);
void link_release(Local *local, const char *name);
void link_flush(Local *local);

/* limits.c */
/* The most processes in its cgroup: the task's own, and the leader of its terminal's session. */
uint64_t limits_most_pids(const Run *run);
int limits_check(const Local *local, const Dict *options, Error *error);
void limits_describe(const Local *local, Dict *enforced);
/* For a fresh cgroup; adds to the keeper's request what the child must do itself. */
int limits_set(Run *run, Dict *request);
void limits_adopt(Run *run);
void limits_change(Run *run);
void limits_release(Run *run);
void limits_cap_pool(Local *local);

/* cores.c */
/* Gives the run the least loaded cores for `cpus`, or with 0 none. Returns whether they changed. */
bool cores_assign(Run *run, uint64_t cpus);
void cores_adopt(Run *run);
/* It stays on its cores, but they count as free. */
void cores_yield(Run *run);
void cores_release(Run *run);

/* sample.c */
void sample_watch(Run *run);
/* Takes over the peak that an earlier daemon sampled. */
void sample_adopt(Run *run);
/* The memory that it uses now, for a machine without the memory controller. */
uint64_t sample_memory(Run *run);
