/* `cgsched drain`: keeps the scheduler from starting tasks: any, on one GPU, or of one queue. */
#include "cli/args/command.h"
#include "cli/output/format.h"
#include "cli/output/message.h"

#define RANGES_IN_MESSAGE 10

static int run_drain(Invocation *invocation) {
    _cleanup_record_ cgsched_record *reply = NULL;
    _cleanup_buffer_ Buffer running = {0};
    int r = cgsched_drain_with(invocation->client, invocation->request, &reply);
    if (r < 0)
        return client_error(invocation->client, r);
    format_ids(reply, "running", RANGES_IN_MESSAGE, &running);
    if (running.size > 0)
        message("still running on it: %s\nto move them: cgsched cancel --all-users --requeue %s",
                running.data, running.data);
    return EXIT_SUCCESS;
}

static const FlagGroup drain_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            VALUED("gpu", 0, "N", KIND_TEXT, "only this GPU, by its number, name or UUID"),
            VALUED("queue", 0, "NAME", KIND_QUEUE, "only this queue"),
            VALUED("reason", 0, "TEXT", KIND_TEXT, "say why, to those who wait"),
            {0},
        },
};

COMMAND(drain) = {
    .name = "drain",
    .section = SECTION_SCHEDULER,
    .summary = "Start nothing new",
    .description = "Running tasks go on, and submits are still taken. It holds across restarts.",
    .groups = {&drain_flags},
    .examples = {{"cgsched drain && cgsched wait --state running --all-users", "before a reboot"},
                 {"cgsched drain --gpu 3 --reason 'ECC errors'", "take one card out"}},
    .run = run_drain,
};
