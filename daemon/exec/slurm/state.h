/* The state that the files of the Slurm executor share.
 *
 * slurm.c has the executor's operations. For each Cluster it drives three kinds of command:
 * submit.c (sbatch), query.c (squeue) and control.c (scancel and scontrol). command.c runs them
 * all through client.sh. On the node runs job.sh, which script.c completes.
 *
 * An attempt has a ticket, a number that is stored before anything is submitted. A job's name
 * holds the ticket of its array's index 0, so squeue finds it whatever else was lost. The job
 * writes records of its start and its end to files named after the ticket, which outlast Slurm's
 * memory of it. */
#pragma once

#include "daemon/exec/slurm/slurm.h"
#include "daemon/loop/child.h"
#include "daemon/loop/workers.h"

#define TICKET_FORMAT "%016" PRIx64
#define JOB_NAME_TAG "cgsched-" /* then the ticket, and a "+" if it is an array */
#define JOB_ID_SIZE 24

typedef struct Cluster Cluster;

typedef struct Slurm {
    Executor executor;
    SlurmConfig config;
    uint64_t next_ticket; /* 0 until the first is given out */
    void *jobs;           /* a tsearch() tree of SlurmJob, by ticket */
    Link clusters;
    Workers *prober; /* or NULL */
    /* Always cluster_advance() of slurm.c. The files that it calls re-enter it through
     * cluster_wake(), in the next turn of the loop. */
    void (*advance)(void *cluster);
} Slurm;

typedef enum JobPhase {
    JOB_QUEUED,     /* Slurm does not have it */
    JOB_SUBMITTING, /* sbatch runs */
    JOB_UNSURE,     /* it was adopted, or sbatch's answer was lost: a query must tell */
    JOB_SUBMITTED,
    JOB_ENDED,
} JobPhase;

/* What control.c can ask of Slurm. Each is one command for many jobs. Earlier ones go first. */
typedef enum Order {
    ORDER_DEQUEUE,
    ORDER_KILL,
    ORDER_CANCEL,
    ORDER_HOLD,
    ORDER_RELEASE,
    ORDER_SIGNAL,
    ORDER_SIGNAL_MAIN,
    ORDER_NONE,
} Order;

/* What one query showed of a job. The strings point into its output, and are NULL if unknown. */
typedef struct JobStatus {
    const char *id, *node;
    const char *state, *reason; /* Slurm's, if it lists the job */
    int wait_status;            /* of the batch script, by Slurm */

    /* The rest is from the records. */
    const char *ran_as;                     /* the id of the job that ran the command */
    usec_t started_at, termed_at, ended_at; /* 0 for none */
    int exit_code, signal;
    usec_t cpu;
    const char *failed_step, *failed_path;
    const char *killed; /* the leftovers that were killed after --linger, a line each */
} JobStatus;

typedef struct SlurmJob {
    uint64_t ticket; /* first, as the tree's key */
    Attempt *attempt;
    Cluster *cluster;
    JobPhase phase;
    Buffer text;          /* its part of a batch script, until Slurm has it; none if adopted */
    Buffer folder;        /* likewise, where it runs */
    char id[JOB_ID_SIZE]; /* "12" or "12_3"; or empty */
    char *node, *reason;  /* or NULL */

    bool asked;    /* the query that is running asks about it */
    bool in_touch; /* Slurm has been reachable ever since it last showed the job */
    bool leaving;  /* it has exited, and Slurm is clearing up */
    bool requeued; /* it has run, and is back in Slurm's queue */
    /* Monotonic: until when it waits for an end record that should be there; or 0. */
    usec_t record_deadline;
    JobStatus job_status;

    Stop stop, stop_sent;
    bool dequeued, held, frozen;
    uint64_t signals, main_signals; /* still to be sent */
    bool newly_signalled;           /* since the last query began */
    bool ordered;                   /* the order that is running includes it */
    unsigned n_failed_orders;
    usec_t order_at; /* monotonic */
    char *order_error;

    Link link;
} SlurmJob;

/* One user's jobs on one cluster. It has at most one command of each kind running, so a slow
 * sbatch holds up neither a cancel nor a query. All its times are monotonic. */
struct Cluster {
    Slurm *slurm;
    Credentials credentials;
    Buffer address; /* the variables that choose a cluster */
    char *folder;   /* of records */
    Link jobs;
    Timer timer;
    char *outage; /* why Slurm cannot be reached; or NULL */

    /* submit.c */
    Child *submitter;
    usec_t gather_since, submit_at;
    uint64_t array_size; /* the most indices that Slurm takes; 0 until it has been asked */
    size_t window;       /* the most jobs to offer at once */
    uint64_t first_ticket;
    size_t n_offered;
    char *full; /* the limit that Slurm last named; or NULL */
    usec_t full_wait;

    /* query.c */
    Child *querier;
    usec_t queried_at, query_interval;
    bool changed;     /* something has happened since the last query began */
    Buffer forgotten; /* a line for each ticket whose files can go */

    Timer probe_timer;
    bool probing;
    struct timespec folder_time, probed_time; /* the folder's mtime; `prober` writes the second */

    /* control.c */
    Child *orderer;
    Order order;
    int order_signal;

    Link link;
};

static inline StringList job_environment(const SlurmJob *job) {
    return string_list_of(&task_batch(job->attempt->task)->environment->list);
}
