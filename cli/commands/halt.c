/* `cgsched halt`: cancels every task, and ends the daemon and the keeper. */
#include "cli/commands/steering.h"

static int run_halt(Invocation *invocation) {
    return cancel_and_print(invocation, cgsched_halt);
}

static const FlagGroup halt_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            SWITCH("force", 'f', "kill at once, without SIGTERM"),
            VALUED("grace", 0, "T", KIND_TEXT, "wait this long between SIGTERM and the kill"),
            {0},
        },
};

COMMAND(halt) = {
    .name = "halt",
    .section = SECTION_SCHEDULER,
    .summary = "Cancel every task, then end the daemon and the keeper",
    .description = "History, logs and results stay.",
    .groups = {&halt_flags},
    .examples = {{"cgsched halt --force", NULL}},
    .other_names = {"shutdown", "reset"},
    .run = run_halt,
};
