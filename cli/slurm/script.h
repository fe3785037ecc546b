/* A batch script and its #SBATCH lines. */
#pragma once

#include "base/buffer.h"
#include "cli/slurm/arguments.h"

/* Checks that the text can run as a script, and adds the options of its #SBATCH lines to the call.
 * `notes`, a list of strings, gets a sentence for each kind of directive that is not read. */
int script_read_options(SlurmCall *call, const Buffer *script, Buffer *notes, Error *error);

/* Appends the text that the job runs. That is the script itself, unless it starts a login shell:
 * Debian's /etc/profile resets PATH, so the copy then puts the folder of this srun back. */
void script_append_for_job(const Buffer *script, Buffer *out);
