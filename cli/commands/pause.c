/* `cgsched pause`: freezes running tasks, and holds queued ones. */
#include "cli/args/flags.h"
#include "cli/commands/steering.h"

static int run_pause(Invocation *invocation) {
    return steer(invocation, cgsched_pause, "none of them is running or queued", NULL);
}

COMMAND(pause) = {
    .name = "pause",
    .section = SECTION_STEER,
    .summary = "Freeze running tasks, and hold queued ones",
    .description = "A frozen task keeps what it holds, and its time limit stands still. The ids "
                   "that changed are printed.",
    .usage = "IDS",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .needs_selection = true,
    .groups = {&message_flags, &selection_flags},
    .examples = {{"cgsched pause --group sweep", NULL}},
    .other_names = {"hold", "suspend", "freeze", "stash"},
    .run = run_pause,
};
