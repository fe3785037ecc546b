/* `cgsched undrain`: lets the scheduler start tasks again. */
#include "cli/args/command.h"
#include "cli/output/message.h"

static int run_undrain(Invocation *invocation) {
    int r = cgsched_undrain_with(invocation->client, invocation->request, NULL);
    return r < 0 ? client_error(invocation->client, r) : EXIT_SUCCESS;
}

static const FlagGroup undrain_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            VALUED("gpu", 0, "N", KIND_TEXT, "put this GPU back"),
            VALUED("queue", 0, "NAME", KIND_QUEUE, "start this queue's tasks again"),
            {0},
        },
};

COMMAND(undrain) = {
    .name = "undrain",
    .section = SECTION_SCHEDULER,
    .summary = "Start tasks again after a drain",
    .description = "A GPU or queue that was drained by itself stays so until it is named.",
    .groups = {&undrain_flags},
    .examples = {{"cgsched undrain", NULL}},
    .run = run_undrain,
};
