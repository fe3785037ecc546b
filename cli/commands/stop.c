/* `cgsched stop`: ends the daemon, and leaves tasks running. */
#include "cli/args/command.h"
#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"

static int run_stop(Invocation *invocation) {
    _cleanup_record_ cgsched_record *reply = NULL;
    int r = cgsched_stop(invocation->client, &reply);
    if (r < 0)
        return client_error(invocation->client, r);

    int64_t running = cgsched_record_int(reply, "running", 0);
    if (invocation->json)
        json_print(json_pack("{s:I}", "running", (json_int_t)running));
    if (running > 0)
        message("stopped with %" PRId64 " task%s left running; time limits lapse, and nothing new "
                "starts\n'cgsched start' carries on; 'cgsched halt' ends everything",
                running, plural((uint64_t)running));
    return EXIT_SUCCESS;
}

COMMAND(stop) = {
    .name = "stop",
    .section = SECTION_SCHEDULER,
    .summary = "End the daemon, and leave tasks running",
    .description = "Their exit codes are kept for the next daemon. Until there is one, time limits "
                   "are not enforced and nothing new starts.",
    .examples = {{"cgsched stop && cgsched start", "read the settings again, or upgrade"}},
    .run = run_stop,
};
