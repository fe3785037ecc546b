/* `cgsched slurm-path`: prints the folder that has sbatch and its kin under their own names. */
#include "cli/output/json.h"
#include "cli/output/message.h"
#include "cli/slurm/machine.h"

static int run_slurm_path(Invocation *invocation) {
    const char *folder = machine_command_folder();
    if (!folder) {
        message("the folder of Slurm's commands is missing\n"
                "it belongs in ../libexec/cgsched/slurm, as seen from cgsched");
        return EXIT_BROKEN;
    }
    if (invocation->json)
        json_print(json_pack("{s:o}", "path", json_from_text(folder)));
    else
        puts(folder);
    return EXIT_SUCCESS;
}

COMMAND(slurm_path) = {
    .name = "slurm-path",
    .section = SECTION_SLURM,
    .summary = "Print the folder that has these commands under their own names",
    .description = "With it in PATH, tools that submit to Slurm use cgsched. 'submit --on slurm' "
                   "passes over it, and still reaches a real cluster.",
    .examples = {{"PATH=$(cgsched slurm-path):$PATH python sweep.py", NULL}},
    .run = run_slurm_path,
};
