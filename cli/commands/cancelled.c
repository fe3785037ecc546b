/* `cgsched cancelled`: tells a task whether it has been asked to stop. */
#include "cli/args/command.h"
#include "cli/output/message.h"

static int run_cancelled(Invocation *invocation) {
    _cleanup_future_ cgsched_future *token = NULL;
    int r;
    if (!flag_given(invocation, "wait"))
        r = cgsched_cancelled(invocation->client);
    else if ((r = cgsched_cancel_token(invocation->client, &token)) >= 0)
        r = cgsched_future_wait(token, NULL);
    return r < 0 ? client_error(invocation->client, r) : r == 0;
}

static const FlagGroup cancelled_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            SWITCH("wait", 0, "return only once it has been", .local = true),
            {0},
        },
};

COMMAND(cancelled) = {
    .name = "cancelled",
    .section = SECTION_TASK,
    .summary = "Exit 0 once this task has been asked to stop, else 1",
    .description = "This is how a task learns of 'cancel --soft', which sends no signal.",
    .groups = {&cancelled_flags},
    .examples = {{"until cgsched cancelled; do ./one-more-step; done", NULL}},
    .run = run_cancelled,
};
