/* `cgsched clean`: forgets ended tasks. */
#include "cli/args/flags.h"
#include "cli/commands/steering.h"

static int run_clean(Invocation *invocation) {
    if (!invocation_has_selection(invocation))
        cgsched_options_set(invocation->request, "state", "done,failed,cancelled");
    return steer(invocation, cgsched_clean, "no ended task matches",
                 "a task stays if it is unfinished or kept, or if such a task needs it");
}

COMMAND(clean) = {
    .name = "clean",
    .section = SECTION_RESULTS,
    .summary = "Forget ended tasks, with their logs and results",
    .description = "Without a selection, all of yours that have ended. The ids that were forgotten "
                   "are printed.",
    .usage = "[IDS]",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .groups = {&selection_flags},
    .examples = {{"cgsched clean --state done", "keep the failures"},
                 {"cgsched clean --until 30d", "forget what ended over 30 days ago"}},
    .other_names = {"purge", "prune", "gc"},
    .run = run_clean,
};
