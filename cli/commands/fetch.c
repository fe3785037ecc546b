/* `cgsched fetch`: waits for tasks, and prints their results. */
#include "cli/args/flags.h"
#include "cli/output/results.h"

static int run_fetch(Invocation *invocation) {
    return print_results(invocation->client, invocation->request, invocation->json,
                         flag_given(invocation, "lines"));
}

static const FlagGroup fetch_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            VALUED("timeout", 0, "T", KIND_TEXT, "give up after this long, with exit code 124"),
            SWITCH("lines", 0, "end each result with a newline if it has none", .local = true),
            {0},
        },
};

COMMAND(fetch) = {
    .name = "fetch",
    .section = SECTION_RESULTS,
    .summary = "Wait for tasks, and print their results in order",
    .description = "A result is what the task wrote to $CGSCHED_RESULT. At a task that did not "
                   "succeed it stops, and says where the failure began.",
    .usage = "IDS",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .needs_selection = true,
    .groups = {&fetch_flags, &selection_flags},
    .examples = {{"cgsched submit -a 1-3 --shell 'echo $(({} * {})) > $CGSCHED_RESULT'", NULL},
                 {"cgsched fetch last", NULL}},
    .other_names = {"get", "result"},
    .run = run_fetch,
};
