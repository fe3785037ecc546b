/* The fields of a job. Their rows are Jobs. */
#pragma once

#include "cli/slurm/fields.h"
#include "cli/slurm/job.h"

/* Those of squeue and scontrol, and those of sacct. */
extern const Field queue_fields[], accounting_fields[];
/* The letter of sacct's --units, one of KMGTP; or 0. */
extern char accounting_unit;

/* The printers that both use. The argument of print_job_tag() is the tag's key, and that of
 * print_job_key(), print_job_limit() and print_job_moment() a key of the record. */
FieldPrinter print_job_id, print_job_raw_id, print_job_indexes, print_job_name, print_job_tag,
    print_job_key, print_job_limit, print_job_moment, print_job_eligible, print_job_user,
    print_job_node, print_job_exit_code, print_job_restarts, print_job_resources,
    print_job_priority, print_job_command;
/* With an argument, the number of the user's group in place of its name. */
FieldPrinter print_job_group;
