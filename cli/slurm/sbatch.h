/* sbatch's table, which the fuzzer of its scripts needs too. */
#pragma once

#include "cli/slurm/arguments.h"

extern const SlurmCommand sbatch_command;
