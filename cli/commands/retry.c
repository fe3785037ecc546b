/* `cgsched retry`: runs ended tasks again. */
#include "cli/args/flags.h"
#include "cli/commands/steering.h"

static int run_retry(Invocation *invocation) {
    if (invocation->n_operands > 0 && filter_to_change(invocation, "queue"))
        cgsched_options_set_options(invocation->request, "changes", invocation->changes);
    return steer(invocation, cgsched_retry, "no ended task matches",
                 "downstream, but they cannot run again");
}

static const FlagGroup retry_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            SWITCH("downstream", 0, "also run again all that depends on them, even if it is done"),
            SWITCH("hold", 0, "queue them paused, until 'cgsched resume'"),
            {0},
        },
};

COMMAND(retry) = {
    .name = "retry",
    .section = SECTION_STEER,
    .summary = "Run ended tasks again, under the same ids",
    .description = "Tasks that failed because of them are revived too. Each attempt keeps its log. "
                   "With IDS, --queue moves them; without, it selects. "
                   "The ids that will run again are printed.",
    .usage = "IDS",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .needs_selection = true,
    .groups = {&retry_flags, &selection_flags, &limit_change_flags, &policy_change_flags,
               &variable_change_flags, &message_flags},
    .examples = {{"cgsched retry --state failed", NULL},
                 {"cgsched retry --reason oom --mem 16G", "with more memory"},
                 {"cgsched retry --downstream -e SEED=2 7",
                  "with another variable, and then all that follows"}},
    .other_names = {"restart", "requeue", "rerun"},
    .run = run_retry,
};
