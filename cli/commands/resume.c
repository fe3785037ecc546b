/* `cgsched resume`: lets paused tasks go on. */
#include "cli/args/flags.h"
#include "cli/commands/steering.h"

static int run_resume(Invocation *invocation) {
    return steer(invocation, cgsched_resume, "none of them is paused", NULL);
}

COMMAND(resume) = {
    .name = "resume",
    .section = SECTION_STEER,
    .summary = "Let paused tasks go on",
    .description = "The ids that changed are printed.",
    .usage = "IDS",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .needs_selection = true,
    .groups = {&message_flags, &selection_flags},
    .examples = {{"cgsched resume --all", NULL}},
    .other_names = {"release", "continue", "unpause", "thaw"},
    .run = run_resume,
};
