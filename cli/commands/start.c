/* `cgsched start`: starts the daemon, or resizes its pool. */
#include "cli/args/flags.h"
#include "cli/output/message.h"

static int run_start(Invocation *invocation) {
    bool resizes = flag_given(invocation, "cpus") || flag_given(invocation, "mem") ||
                   flag_given(invocation, "resource");
    int r = resizes ? cgsched_configure(invocation->client, invocation->request, NULL)
                    : cgsched_info(invocation->client, NULL);
    return r < 0 ? client_error(invocation->client, r) : EXIT_SUCCESS;
}

static const FlagGroup pool_flags = {
    .title = "The pool",
    .flags =
        (const Flag[]){
            VALUED("cpus", 'c', "N", KIND_TEXT, "the CPUs that tasks share"),
            VALUED("mem", 0, "SIZE", KIND_TEXT, "the memory that tasks share"),
            VALUED("resource", 0, "NAME=N", KIND_TEXT, "how many there are of a counted resource",
                   .read = read_resource),
            {0},
        },
};

COMMAND(start) = {
    .name = "start",
    .section = SECTION_SCHEDULER,
    .summary = "Start the daemon, or change the size of its pool",
    .description = "Any command that needs the private daemon starts it, so this is seldom needed. "
                   "Sizes are remembered, and override the settings; 0 forgets one.",
    .groups = {&pool_flags},
    .examples = {{"cgsched start --cpus 8 --mem 24G", "leave the rest of the machine free"},
                 {"cgsched start --resource licence=3", NULL}},
    .other_names = {"parallel"},
    .run = run_start,
};
