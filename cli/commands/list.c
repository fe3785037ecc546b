/* `cgsched list`: shows the queue as a table, CSV or JSON. */
#include "cli/args/flags.h"
#include "cli/output/json.h"
#include "cli/output/message.h"
#include "cli/output/queue-csv.h"
#include "cli/output/queue-table.h"

static int print_task_json(const cgsched_record *task, void *stream) {
    json_stream_add(stream, json_from_task(task));
    return ferror(stdout);
}

static int list_json(const Invocation *invocation) {
    JsonStream stream = {0};
    int r = cgsched_list_each(invocation->client, invocation->request, print_task_json, &stream);
    if (r >= 0)
        json_stream_end(&stream);
    return r;
}

static int run_list(Invocation *invocation) {
    if (invocation->json && flag_given(invocation, "csv"))
        return usage_error("--csv and --json exclude each other");

    int r;
    bool has_selection = invocation_has_selection(invocation);
    if (has_selection || invocation->json || flag_given(invocation, "csv"))
        cgsched_options_set_flag(invocation->request, "packed", true);
    if (invocation->json)
        r = list_json(invocation);
    else if (flag_given(invocation, "csv"))
        r = print_tasks_csv(invocation->client, invocation->request);
    else if (has_selection)
        r = print_tasks(invocation->client, invocation->request);
    else
        r = print_overview(invocation->client);
    return r < 0 ? client_error(invocation->client, r) : EXIT_SUCCESS;
}

static const FlagGroup list_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            SWITCH("csv", 0, "print parameters, outcomes, times and peaks for a spreadsheet",
                   .local = true),
            {0},
        },
};

COMMAND(list) = {
    .name = "list",
    .section = SECTION_WATCH,
    .summary = "Show what runs, what waits and why, and what has ended",
    .description =
        "Without a selection, each sweep is folded into one row and old tasks are left "
        "out; this is also what a bare 'cgsched' does. With one, every task that matches "
        "has a row.",
    .usage = "[IDS]",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .groups = {&list_flags, &selection_flags},
    .examples = {{"cgsched list --state failed", NULL},
                 {"cgsched list --state failed --since yesterday", NULL},
                 {"cgsched list last", "each task of your last submit"},
                 {"cgsched list --csv --group sweep > outcomes.csv", NULL}},
    .other_names = {"ls", "ps", "status", "qstat"},
    .run = run_list,
};
