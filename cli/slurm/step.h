/* A job step: the copies of a program, called ranks, that one srun starts inside a running job. */
#pragma once

#include "cli/slurm/file-pattern.h"
#include "cli/slurm/job-request.h"

#define MOST_RANKS 512 /* Slurm's default for MaxTasksPerNode */

typedef struct Step {
    const SlurmCall *call;

    FileValues job;       /* its ids and name; `step` is this step's number */
    cgsched_record *task; /* the job's record */
    bool is_callers_job;  /* so the SLURM_* variables of this process tell of it */
    uint64_t job_cpus, job_gpus;

    uint64_t n_ranks, cpus_per_rank;
    uint64_t cpus, gpus;    /* that it takes of the job's */
    bool sees_job_gpus;     /* it takes none, as no option names any */
    uint64_t gpus_per_rank; /* 0 if each rank sees all the GPUs of the step */
    uint64_t ranks_per_gpu; /* how many ranks in a row see the same ones; at least 1 */
    bool overlaps;          /* it neither waits for other steps, nor makes them wait */
    bool has_terminal;      /* --pty was given, and there is one */
    bool has_pmi;           /* see pmi.h */
    uint64_t time_limit;    /* in seconds; or 0 */
    char *folder;
    const char *programs; /* the text of --multi-prog's file; or NULL */

    cgsched_record *share; /* holds the descriptor that its locks are on */
    uint64_t gpu_mask;     /* what its ranks see between them: bit N for the job's Nth GPU */
    Buffer environment;    /* a list of the variables that all ranks have */
} Step;

/* step-plan.c */
/* Reads what the options ask for, and checks that the job has it. `own_job` is the request if srun
 * has submitted the job itself, and otherwise NULL. Clear the step after a failure too. */
int step_init(Step *step, const SlurmCall *call, uint64_t job_id, const JobRequest *own_job,
              const char *programs, Error *error);
void step_clear(Step *step);

/* step-share.c */
/* Numbers the step, and waits until the job's other steps leave it enough CPUs and GPUs. */
int step_take_share(Step *step, Error *error);

/* step-environment.c */
/* Fills in `environment`, once the step has its share. */
int step_describe(Step *step, const JobRequest *own_job, Error *error);
/* Sets a rank's variables in a request for cgsched_exec(). */
void step_add_environment(const Step *step, uint64_t rank, cgsched_options *request);

/* step-run.c */
/* Starts the ranks and waits for them. Returns srun's exit code, or a negative errno. */
int step_run(const Step *step, Error *error);
