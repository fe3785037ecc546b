/* The fields of sinfo, which `scontrol show partition` and `show node` use too. */
#pragma once

#include "cli/slurm/fields.h"
#include "cli/slurm/machine.h"

/* A row of these fields: the node, within one queue. */
typedef struct Partition {
    const Machine *machine;
    const cgsched_record *queue;
} Partition;

extern const Field partition_fields[];
