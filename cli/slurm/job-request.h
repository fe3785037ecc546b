/* Turns the options that sbatch, salloc and srun share into a request for cgsched_submit(). */
#pragma once

#include "cli/slurm/arguments.h"
#include "protocol/dict.h"

/* Slurm's exit code, for a bad option of sbatch, salloc or srun. */
#define EXIT_BAD_OPTION 255

/* The options that describe a job. A command lists its own table before this one. */
extern const SlurmOption job_options[];

/* What a job asks for. */
typedef struct JobShape {
    uint64_t n_tasks, cpus_per_task; /* each at least 1 */
    bool has_n_tasks;                /* an option gave or implied that number */
    uint64_t cpus, gpus;             /* of the whole job */
    uint64_t gpus_per_task;          /* 0 if not given */
    uint64_t memory, memory_per_cpu; /* in bytes; 0 if not given */
} JobShape;

typedef struct JobRequest {
    cgsched_options *options; /* all but the command, its files and its environment */
    JobShape shape;
    const char *name;
    char *partition;  /* the queue that it goes to */
    Buffer variables; /* a list of its SLURM_* variables, but for those that hold its id */
    Buffer preamble;  /* lines that must come before a batch script, for mail at its start */
    Buffer notes;     /* a list of sentences on what is left without effect */
} JobRequest;

/* `name` is for a job without --job-name. Clear the request after a failure too. */
int job_request_init(JobRequest *job, const SlurmCall *call, const char *name, Error *error);
void job_request_clear(JobRequest *job);
/* Keeps a value in the task's tags, for job_tag() to read. Does nothing for NULL. */
void job_request_tag(JobRequest *job, const char *key, const char *value);
/* Prints the notes, if --verbose or --test-only asks for them. */
void job_request_print_notes(const JobRequest *job, const SlurmCall *call);
/* Does --test-only: has the scheduler check the request, and says where the job would run. */
int job_request_test(const JobRequest *job, const SlurmCall *call, Error *error);

/* job-shape.c */
/* Works out the shape, and sets the limits on CPUs, memory, GPUs and counted resources. */
int job_request_add_shape(JobRequest *job, const SlurmCall *call, Error *error);

/* job-environment.c */
/* Fills in `variables`. */
void job_request_describe(JobRequest *job, const SlurmCall *call);
/* Appends the job's environment to a list: what --export passes on, without the variables of a job
 * that the caller runs in; then `variables`. Its PATH begins with the folder of these commands. */
int job_environment(const JobRequest *job, const SlurmCall *call, Buffer *list, Error *error);
/* Sets that as the request's "environ", and has the scheduler add SLURM_JOB_ID. */
int job_request_add_environment(JobRequest *job, const SlurmCall *call, Error *error);

/* dependency.c */
int job_request_add_dependencies(JobRequest *job, const SlurmCall *call, Error *error);

/* mail.c */
/* Acts on --mail-type. */
int job_request_add_mail(JobRequest *job, const SlurmCall *call, Error *error);
