/* Tasks, seen as Slurm's jobs. */
#pragma once

#include "cli/slurm/job-id.h"

/* In the order in which squeue sorts them. */
typedef enum JobState {
    JOB_COMPLETING,
    JOB_PENDING,
    JOB_RUNNING,
    JOB_SUSPENDED,
    JOB_COMPLETED,
    JOB_CANCELLED,
    JOB_FAILED,
    JOB_TIMEOUT,
    JOB_NODE_FAIL,
    JOB_PREEMPTED,
    JOB_OUT_OF_MEMORY,
    JOB_STATE_COUNT,
} JobState;

#define JOB_STATES_UNFINISHED ((1U << JOB_COMPLETED) - 1)
#define JOB_STATES_ALL ((1U << JOB_STATE_COUNT) - 1)

extern const char *const job_state_names[JOB_STATE_COUNT], *const job_state_codes[JOB_STATE_COUNT];

/* Reads a list of names or codes, such as "PD,running", as a mask. */
int job_parse_states(const char *text, unsigned *ret, Error *error);

typedef struct Job {
    const cgsched_record *task;
    uint64_t id, array_id, index; /* `array_id` is 0 outside an array */
    JobState state;
    const char *reason;
    Ids folded;         /* the indexes of the pending elements that this row stands for */
    bool is_named;      /* it is an element that was asked for by its index, and so is not folded */
    bool is_batch_step; /* it is sacct's row for the job's script */
} Job;

/* The record must outlive the job. */
Job job_from_task(const cgsched_record *task);
/* NULL if the job has no such tag. */
const char *job_tag(const Job *job, const char *key);
/* A task without a name is named after its program. */
const char *job_name(const Job *job);
/* A key of its record in Unix seconds, or 0. */
time_t job_time(const Job *job, const char *key);
/* A key of its record's "limits", rounded up; or 0. */
uint64_t job_limit(const Job *job, const char *key);
uint64_t job_elapsed(const Job *job);
/* Whether they agree in all that `scontrol update` or `cgsched set` can change and a field shows.
 */
bool job_settings_match(const Job *a, const Job *b);
/* How many elements of its array may run at once; 0 for any number. */
int64_t job_throttle(const Job *job);
/* Whether it came from sbatch, and has started. */
bool job_has_batch_step(const Job *job);

static inline bool job_has_ended(const Job *job) {
    return job->state >= JOB_COMPLETED;
}
