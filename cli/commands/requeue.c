/* `cgsched requeue`: stops running tasks, and queues them again. */
#include <signal.h>

#include "cli/args/flags.h"
#include "cli/commands/steering.h"
#include "cli/output/message.h"

static int run_requeue(Invocation *invocation) {
    cgsched_options *request = invocation->request;
    cgsched_options_set_flag(request, "requeue", true);
    if (invocation_has_selection(invocation))
        return cancel_and_print(invocation, cgsched_cancel);

    const char *own_id = getenv("CGSCHED_TASK_ID");
    if (!own_id)
        return usage_error("requeue which tasks? Give ids, or run it inside a task");
    /* The SIGTERM for the task comes before the reply, and the task cannot end while this waits. */
    signal(SIGTERM, SIG_IGN);
    cgsched_options_set(request, "ids", own_id);
    cgsched_options_set_flag(request, "no-wait", true);
    _cleanup_record_ cgsched_record *reply = NULL;
    int r = cgsched_cancel(invocation->client, request, &reply);
    if (r < 0)
        return client_error(invocation->client, r);
    if (cgsched_record_count(reply, "tasks") > 0)
        return EXIT_SUCCESS;
    message("task %s is not requeued, as it was cancelled", own_id);
    return EXIT_TASK_FAILED;
}

static const FlagGroup requeue_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            SWITCH("hold", 0, "keep them paused, until 'cgsched resume'"),
            VALUED("grace", 0, "T", KIND_TEXT, "wait this long between SIGTERM and the kill"),
            {0},
        },
};

COMMAND(requeue) = {
    .name = "requeue",
    .section = SECTION_STEER,
    .summary = "Stop running tasks and queue them again, or the task that calls it",
    .description = "It is 'cancel --requeue'. Each gets SIGTERM and its grace time, and runs again "
                   "under the same id whatever its exit code. That does not use up a retry.",
    .usage = "[IDS]",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .groups = {&requeue_flags, &message_flags, &selection_flags},
    .examples = {{"cgsched requeue 7", NULL},
                 {"cgsched requeue", "in a task, once it has saved a checkpoint"}},
    .run = run_requeue,
};
