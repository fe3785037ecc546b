/* `cgsched signal`: sends a signal to running tasks. */
#include "cli/args/flags.h"
#include "cli/commands/steering.h"
#include "cli/output/message.h"

static int run_signal(Invocation *invocation) {
    if (!flag_given(invocation, "signal"))
        return usage_error("which signal? Write cgsched signal -s USR1 IDS");
    if (flag_given(invocation, "steps") && flag_given(invocation, "main"))
        return usage_error("--main and --steps exclude each other");
    if (flag_given(invocation, "steps"))
        cgsched_options_set(invocation->request, "signal-to", "steps");
    return steer(invocation, cgsched_signal,
                 "none of them is running, or its main process has exited", NULL);
}

static const FlagGroup signal_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            VALUED("signal", 's', "SIG", KIND_SIGNAL, "a name or a number"),
            SWITCH("main", 0, "to its main process only, not to the workers that it started"),
            SWITCH("steps", 0, "to the commands of srun and 'exec --step' only", .local = true),
            {0},
        },
};

COMMAND(signal) = {
    .name = "signal",
    .section = SECTION_STEER,
    .summary = "Send a signal to running tasks",
    .description = "Every process of a task gets it, and most die of a signal that they do not "
                   "handle. To ask for a checkpoint, use --main. The ids that got it are printed.",
    .usage = "-s SIG IDS",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .needs_selection = true,
    .groups = {&signal_flags, &message_flags, &selection_flags},
    .examples = {{"cgsched signal --main -s USR1 7", "ask for a checkpoint"}},
    .run = run_signal,
};
