/* The executor that hands attempts to a Slurm cluster. Until a task asks for it, it makes no file,
 * starts no thread and needs no Slurm. */
#pragma once

#include "daemon/config/settings.h"
#include "daemon/exec/executor.h"
#include "daemon/loop/loop.h"
#include "protocol/location.h"

/* What it points to outlives the executor. */
typedef struct SlurmConfig {
    Loop *loop;
    Runner *runner;
    const Location *location;
    const Settings *settings;
    const char *data_folder; /* absolute; the cluster's nodes must see it under the same path */
    bool shared;
} SlurmConfig;

int slurm_new(const SlurmConfig *config, Executor **ret, Error *error);
