/* `cgsched evict`: drops the results of tasks. */
#include "cli/args/flags.h"
#include "cli/commands/steering.h"

static int run_evict(Invocation *invocation) {
    return steer(invocation, cgsched_evict, "none of them has a result",
                 "a result stays if its task is not --pure, or if it is kept, in use, or "
                 "needed by an unfinished task");
}

COMMAND(evict) = {
    .name = "evict",
    .section = SECTION_RESULTS,
    .summary = "Drop the results of tasks",
    .description = "The result of a --pure task is rebuilt when it is next needed. The ids that "
                   "changed are printed.",
    .usage = "IDS",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .needs_selection = true,
    .groups = {&selection_flags},
    .examples = {{"cgsched evict --group features", NULL}},
    .run = run_evict,
};
