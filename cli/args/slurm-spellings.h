/* Slurm's flags whose values need translating. Each is the `read` of a Flag. */
#pragma once

#include "cli/args/command.h"

/* "2", "0.5", "a100:2" */
int read_gpus(cgsched_options *options, const char *value, Error *error);
/* "gpu", "gpu:2", "gpu:a100:2", "gpu:1,licence:3" */
int read_gres(cgsched_options *options, const char *value, Error *error);
/* "afterok:7:8,afterany:9" */
int read_dependency(cgsched_options *options, const char *value, Error *error);
int read_wrap(cgsched_options *options, const char *value, Error *error);
