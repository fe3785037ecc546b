/* `cgsched alloc`: holds resources, for commands that `cgsched exec` starts. */
#include <inttypes.h>

#include "cli/args/flags.h"
#include "cli/foreground/enter-task.h"

static int run_alloc(Invocation *invocation) {
    if (!cgsched_options_has(invocation->request, "name"))
        cgsched_options_set(invocation->request, "name", "alloc");
    uint64_t id = 0;
    int code = allocate(invocation->client, invocation->request,
                        flag_given(invocation, "no-wait") ? 0 : USEC_INFINITY, &id);
    if (code == 0)
        printf(invocation->json ? "[%" PRIu64 "]\n" : "%" PRIu64 "\n", id);
    return code;
}

static const FlagGroup alloc_flags = {
    .flags =
        (const Flag[]){
            SWITCH("no-wait", 0, "print the id at once, before the resources are free",
                   .local = true),
            {0},
        },
};

COMMAND(alloc) = {
    .name = "alloc",
    .section = SECTION_START,
    .summary = "Hold resources for 'cgsched exec', and print the id",
    .description = "It queues a task that does nothing, and returns once that has started. Ctrl-C "
                   "gives up the wait. The task holds its resources until 'cgsched cancel' or its "
                   "time limit, whatever becomes of your terminal.",
    .groups = {&limit_flags, &label_flags, &alloc_flags, &dependency_flags},
    .examples = {{"cgsched alloc -c 4 --gpus 1 -t 8h", NULL},
                 {"cgsched exec last tmux -L work new -A", "a session that outlives the terminal"}},
    .run = run_alloc,
};
