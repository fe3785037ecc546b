/* `cgsched cancel`: ends tasks. */
#include "cli/args/flags.h"
#include "cli/commands/steering.h"
#include "cli/output/message.h"

static int run_cancel(Invocation *invocation) {
    if (flag_given(invocation, "force") && flag_given(invocation, "soft"))
        return usage_error("--force and --soft exclude each other");
    if (flag_given(invocation, "hold") && !flag_given(invocation, "requeue"))
        return usage_error("--hold needs --requeue; to hold a queued task, use 'cgsched pause'");
    return cancel_and_print(invocation, cgsched_cancel);
}

static const FlagGroup cancel_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            SWITCH("force", 'f', "kill at once, without SIGTERM"),
            SWITCH("soft", 0, "send no signal: the task sees 'cgsched cancelled' and ends itself"),
            VALUED("grace", 0, "T", KIND_TEXT, "wait this long between SIGTERM and the kill"),
            SWITCH("no-wait", 0, "return before they are gone"),
            SWITCH("requeue", 0, "queue them again under the same ids"),
            SWITCH("hold", 0, "with --requeue: paused, until 'cgsched resume'"),
            {0},
        },
};

COMMAND(cancel) = {
    .name = "cancel",
    .section = SECTION_STEER,
    .summary = "End tasks, with every process that they started",
    .description = "A running task gets SIGTERM, its grace time, and then the kill. The command "
                   "returns once they are gone, and prints a row for each.",
    .usage = "IDS",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .needs_selection = true,
    .groups = {&cancel_flags, &message_flags, &selection_flags},
    .examples = {{"cgsched cancel 7 12-20", NULL},
                 {"cgsched cancel --force --group sweep", "a whole group, at once"},
                 {"cgsched cancel --state waiting,ready", "only what has not started"}},
    .other_names = {"kill", "qdel", "remove", "rm"},
    .run = run_cancel,
};
