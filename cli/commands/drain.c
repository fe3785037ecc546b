/* `cgsched drain`: keeps the scheduler from starting tasks. */
#include "cli/args/command.h"
#include "cli/output/message.h"

static int run_drain(Invocation *invocation) {
    int r = cgsched_drain(invocation->client);
    return r < 0 ? client_error(invocation->client, r) : EXIT_SUCCESS;
}

COMMAND(drain) = {
    .name = "drain",
    .section = SECTION_SCHEDULER,
    .summary = "Start nothing new",
    .description = "Running tasks go on, and submits are still taken. It holds across restarts.",
    .examples = {{"cgsched drain && cgsched wait --state running --all-users", "before a reboot"}},
    .run = run_drain,
};
