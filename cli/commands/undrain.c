/* `cgsched undrain`: lets the scheduler start tasks again. */
#include "cli/args/command.h"
#include "cli/output/message.h"

static int run_undrain(Invocation *invocation) {
    int r = cgsched_undrain(invocation->client);
    return r < 0 ? client_error(invocation->client, r) : EXIT_SUCCESS;
}

COMMAND(undrain) = {
    .name = "undrain",
    .section = SECTION_SCHEDULER,
    .summary = "Start tasks again after a drain",
    .examples = {{"cgsched undrain", NULL}},
    .run = run_undrain,
};
