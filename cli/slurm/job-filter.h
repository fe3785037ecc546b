/* The options by which squeue, sacct and scancel choose jobs. */
#pragma once

#include "cli/slurm/job-list.h"

/* How long squeue and scontrol still list a job that has ended, as Slurm's MinJobAge. */
#define MIN_JOB_AGE 300

typedef struct JobFilter {
    bool has_ids;
    Ids tasks;       /* of those ids */
    Ids elements;    /* those among them that were named one by one, as in 7_3 */
    size_t n_ids;    /* how many were given, known or not */
    unsigned states; /* a mask of JobStates */
    Ids uids;        /* empty for all users */
    /* Lists with commas; NULL for any. */
    char *names, *queues, *accounts, *qos;
    bool has_nodes, is_elsewhere; /* it names nodes; and not this one */
} JobFilter;

/* Reads the options "user", "me", "name", "partition", "account", "qos", "nodelist" and "states".
 * `states` is for a call without that one. Clear the filter after a failure too. */
int job_filter_init(JobFilter *filter, const SlurmCall *call, unsigned states, Error *error);
void job_filter_clear(JobFilter *filter);
/* Adds a list of ids. Those that no job has are passed over. */
int job_filter_add_ids(JobFilter *filter, const SlurmCall *call, const char *text, Error *error);

/* Loads the jobs that match: unfinished ones, and those that ended at `since` or later. */
int job_filter_load(const JobFilter *filter, const SlurmCall *call, time_t since,
                    const Format *format, JobList *list, Error *error);
