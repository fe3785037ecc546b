/* `cgsched usage`: shows what each user, group or queue reserved and used in a period. */
#include "cli/output/usage.h"
#include "cli/args/flags.h"
#include "cli/output/message.h"

static int run_usage(Invocation *invocation) {
    if (invocation->json && flag_given(invocation, "csv"))
        return usage_error("--csv and --json exclude each other");
    if (strchr(flag_value(invocation, "by") ?: "", ','))
        return usage_error("--by takes only one of user, group and queue; narrow it down with "
                           "--owner or --queue");

    _cleanup_record_ cgsched_record *reply = NULL;
    int r = cgsched_usage(invocation->client, invocation->request, &reply);
    if (r < 0)
        return client_error(invocation->client, r);

    if (invocation->json)
        print_usage_json(reply);
    else if (flag_given(invocation, "csv"))
        print_usage_csv(reply);
    else
        print_usage_table(reply);
    return EXIT_SUCCESS;
}

static const FlagGroup usage_flags = {
    .title = "Options",
    .selects = true,
    .flags =
        (const Flag[]){
            VALUED("since", 0, "WHEN", KIND_TEXT,
                   "the start of the period: 30d, 2025-05-01 (default: the first task)"),
            VALUED("until", 0, "WHEN", KIND_TEXT, "its end (default: now)"),
            VALUED("by", 0, "WHAT", KIND_CHOICE,
                   "user (the default), group (the Unix one) or queue",
                   .choices = (const char *const[]){"user", "group", "queue", NULL}),
            VALUED("owner", 0, "USER", KIND_USER, "only a user's tasks", .read = read_owner),
            VALUED("queue", 0, "NAME", KIND_TEXT, "only a queue's tasks"),
            SWITCH("csv", 0, "print it for a spreadsheet", .local = true),
            {0},
        },
};

COMMAND(usage) = {
    .name = "usage",
    .section = SECTION_WATCH,
    .summary = "Show the hours that each user, group or queue reserved and used",
    .description =
        "CPU-H, GPU-H and GIB-H are the hours of CPUs, GPUs and GiB of memory that were reserved, "
        "and USED is what was used of the column before it. Running tasks count up to now, and "
        "cleaned ones still count. The period is widened to whole quarters of an hour.",
    .groups = {&usage_flags},
    .examples = {{"cgsched usage --since 30d", NULL},
                 {"cgsched usage --since 30d --by queue", NULL},
                 {"cgsched usage --since 2025-05-01 --until 2025-06-01 --csv", "the month of May"}},
    .other_names = {"sreport", "accounting"},
    .run = run_usage,
};
