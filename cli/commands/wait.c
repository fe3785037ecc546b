/* `cgsched wait`: waits for tasks to end, and explains failures. */
#include "cli/args/flags.h"
#include "cli/commands/waiting.h"
#include "cli/output/message.h"
#include "cli/output/terminal.h"

static int run_wait(Invocation *invocation) {
    if (terminal_is_capable(STDERR_FILENO) && !flag_given(invocation, "quiet") &&
        !flag_given(invocation, "any"))
        return wait_with_progress(invocation, NULL);

    _cleanup_record_ cgsched_record *reply = NULL;
    int r = cgsched_wait(invocation->client, invocation->request, &reply);
    return r < 0 ? client_error(invocation->client, r) : wait_report(invocation, reply);
}

static const FlagGroup wait_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            SWITCH("any", 0, "return once one has ended, and print the ids that have"),
            VALUED("timeout", 0, "T", KIND_TEXT, "give up after this long, with exit code 124"),
            SWITCH("quiet", 'q', "draw no progress bar", .local = true),
            {0},
        },
};

COMMAND(wait) = {
    .name = "wait",
    .section = SECTION_WATCH,
    .summary = "Wait for tasks to end",
    .description = "The exit code is 0 only if all are done or were skipped. Ctrl-C stops the "
                   "waiting, and leaves the tasks.",
    .usage = "IDS",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .needs_selection = true,
    .groups = {&wait_flags, &selection_flags},
    .examples = {{"cgsched wait last && echo all done", NULL},
                 {"cgsched wait --timeout 1h --group sweep", NULL}},
    .run = run_wait,
};
