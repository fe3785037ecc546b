/* What the Slurm executor's files share.
 *
 *     slurm.c          operations, jobs and clusters    submit.c    arrays, and sbatch
 *     options.c  what carries over, as flags      query.c     asking after the jobs
 *     script.c   job.sh, with commands      job-status.c  reading the answer
 *     command.c  runs client.sh             end.c       how a job ended
 *     control.c  scancel and scontrol             linger.sh   what a task leaves
 * running
 *
 * An attempt has a ticket, a number that is stored before anything is submitted. A job's name holds
 * the ticket of its array's index 0, so squeue finds it whatever else was lost. The job writes its
 * start and its end to files named after the ticket, which outlast Slurm's memory of it. */
#pragma once

#include "daemon/exec/slurm/slurm.h"
#include "daemon/loop/child.h"
#include "daemon/loop/workers.h"

#define TICKET_FORMAT "%016" PRIx64
#define JOB_NAME_TAG "cgsched-" /* then the ticket, and a "+" if it is an array */
#define JOB_ID_SIZE 24

typedef struct Slurm {
    Executor executor;
    SlurmConfig config;
    uint64_t next_ticket; /* 0 until the first is drawn */
    void *jobs;           /* a tsearch() tree of Job, by ticket */
    Link clusters;
    Workers *prober; /* or NULL */
} Slurm;

typedef enum JobPhase {
    JOB_QUEUED,     /* Slurm does not have it */
    JOB_SUBMITTING, /* sbatch runs */
    JOB_UNSURE,     /* it was adopted, or sbatch's answer was lost: a query must tell */
    JOB_SUBMITTED,
    JOB_ENDED,
} JobPhase;

/* Each is one command for many jobs. Earlier ones go first. */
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
    const char *killed; /* the names of the processes that outstayed --linger, a line each */
} JobStatus;

typedef struct Cluster Cluster;

typedef struct SlurmJob {
    uint64_t ticket; /* first, as the tree's key */
    Attempt *attempt;
    Cluster *cluster;
    JobPhase phase;
    Buffer text;          /* its part of a batch script, until Slurm has it; none if adopted */
    Buffer folder;        /* likewise, where it runs */
    char id[JOB_ID_SIZE]; /* "12" or "12_3"; or empty */
    char *node, *reason;  /* or NULL */

    bool asked;         /* the running query speaks of it */
    bool in_touch;      /* Slurm has been reachable ever since it last showed the job */
    bool leaving;       /* it has exited, and Slurm is clearing up */
    bool requeued;      /* it has run, and is back in Slurm's queue */
    usec_t doubt_until; /* monotonic: so long it waits for a record that should be there; or 0 */
    JobStatus job_status;

    Stop stop, stop_sent;
    bool dequeued, held, frozen;
    uint64_t signals, main_signals; /* still to be sent */
    bool newly_signalled;           /* since the last query began */
    bool ordered;                   /* the running order is for it */
    unsigned n_failed_orders;
    usec_t order_at; /* monotonic */
    char *order_error;

    Link link;
} SlurmJob;

/* One user's jobs on one cluster. It has at most one command of each kind running, so a slow sbatch
 * holds up neither a cancel nor a query. All its times are monotonic. */
struct Cluster {
    Slurm *slurm;
    Credentials credentials;
    Buffer address; /* the variables that choose a cluster */
    char *folder;   /* of records */
    Link jobs;
    Timer timer;
    char *outage; /* why Slurm cannot be reached; or NULL */

    Child *submitter;
    usec_t gather_since, submit_at;
    uint64_t array_size; /* the most indices that Slurm takes; 0 until it has been asked */
    size_t window;       /* the most jobs to offer at once */
    uint64_t first_ticket;
    size_t n_offered;
    char *full; /* the limit that Slurm last named; or NULL */
    usec_t full_wait;

    Child *querier;
    usec_t queried_at, query_interval;
    bool dirty;       /* something has happened since the last query began */
    Buffer forgotten; /* a line for each ticket whose files can go */

    Timer probe_timer;
    bool probing;
    struct timespec folder_time, probed_time; /* the second is the thread's */

    Child *orderer;
    Order order;
    int order_signal;

    Link link;
};

/* slurm.c */
SlurmJob *job_find(Slurm *slurm, uint64_t ticket);
void job_free(SlurmJob *job);
void job_store(SlurmJob *job);
/* Slurm has it, under this id. */
void job_set_submitted(SlurmJob *job, const char *id);
/* `killed` is as in Sighting. It and `message` may be NULL. */
void job_end(SlurmJob *job, const Outcome *outcome, const char *message, const char *killed);
/* Has it do whatever is due, in the next turn of the loop. */
void cluster_wake(Cluster *cluster);
/* Replaces a string by a copy of `text`, which may be NULL. Returns whether that changed it. */
bool text_replace(char **string, const char *text);

/* Each of these starts what is due, and returns when it should next be called. */
usec_t submit_advance(Cluster *cluster, usec_t now);
usec_t query_advance(Cluster *cluster, usec_t now);
usec_t control_advance(Cluster *cluster, usec_t now);

/* submit.c */
void submit_gather(Cluster *cluster);

/* query.c */
/* Ends the back-off. With `urgent`, the next query is soon however many jobs there are. */
void query_soon(Cluster *cluster, bool urgent);
void query_forget(Cluster *cluster, uint64_t ticket);
/* Removes the forgotten files, and does not wait for that. */
void query_close(Cluster *cluster);

/* job-status.c. Fills in the sightings of the jobs that were asked for; cuts `output` up. */
void job_statuses_read(Cluster *cluster, Buffer *output);

/* control.c */
void control_request(SlurmJob *job, unsigned effects);

/* end.c */
bool job_status_is_live(const JobStatus *job_status);
/* For one that is live: whether it waits for a node. */
bool job_status_is_queued(const JobStatus *job_status);
/* For one that is not live. `time_limit` is 0 for none. */
void job_status_judge(const JobStatus *job_status, usec_t time_limit, bool in_touch,
                      const char *folder, Outcome *ret, Buffer *message);

/* options.c */
int sbatch_check(const Dict *options, Error *error);
/* Refuses a value of --signal that is meant for the batch script. */
int sbatch_check_signal(const char *value, Error *error);
/* Adds to a list the flags for a task's limits, and those that the user passes through. */
void sbatch_add_options(const Dict *options, Buffer *arguments);
/* As Slurm will hold it; 0 for none. */
usec_t sbatch_time_limit(const Dict *options);

/* script.c. `shared` is the environment that an array's tasks were submitted with. */
void script_begin(Buffer *script, const char *folder, StringList shared);
/* What was read for --stdin - is in the script once, however many tasks the array has. */
void script_add_input(Buffer *script, const Dict *options);
void script_add_sweep(Buffer *script, const Sweep *sweep);
/* Fills in job->text. */
void script_describe_job(SlurmJob *job, const StartRequest *start_request);
void script_add_jobs(Buffer *script, SlurmJob *const *jobs, size_t n);
/* Whether a variable of `shared` travels through sbatch. */
bool script_inherits(const char *variable);

/* command.c */
typedef struct Command {
    const char *verb; /* of client.sh */
    StringList arguments;
    const SlurmJob *job; /* whose environment finds Slurm; NULL if Slurm is not needed */
    const Buffer *input; /* or NULL */
    void (*done)(void *cluster, const ChildResult *result);
} Command;

/* If it cannot be started, `done` is called at once with that failure. */
void command_start(Cluster *cluster, const Command *command, Child **ret);
/* What it complained of, on one line. The caller frees it. */
char *command_complaint(const ChildResult *result);
/* Whether the text has one of the phrases, which end in NULL. */
bool text_mentions(const char *text, const char *const *phrases);
void argument_add(Buffer *list, const char *format, ...) _printf_(2, 3);

static inline StringList job_environment(const SlurmJob *job) {
    return string_list_of(&task_batch(job->attempt->task)->environment->list);
}
