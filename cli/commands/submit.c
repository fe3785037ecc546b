/* `cgsched submit`: queues a command or a sweep. */
#include "cli/args/advice.h"
#include "cli/args/flags.h"
#include "cli/args/sweep-flags.h"
#include "cli/args/task-request.h"
#include "cli/commands/submitting.h"
#include "cli/commands/waiting.h"
#include "cli/logs/in-order.h"
#include "cli/output/format.h"
#include "cli/output/message.h"

static int check_wait(const Invocation *invocation) {
    if (!flag_given(invocation, "wait"))
        return flag_given(invocation, "prefix") ? usage_error("--prefix needs --wait") : 0;
    if (strstr(flag_value(invocation, "prefix") ?: "", "{%}"))
        return usage_error(
            "--prefix cannot have {%%}, as a task's slot is known only while it runs\n"
            "have the command print it");
    if (flag_given(invocation, "every"))
        return usage_error("--wait would never return, as a task with --every does not end");
    if (invocation->json && !flag_given(invocation, "dry-run"))
        return usage_error("--wait prints the tasks' output, and so excludes --json\n"
                           "submit, and then use 'cgsched wait --json last'");
    return 0;
}

static int submit_and_wait(Invocation *invocation, const Dict *sweep) {
    _cleanup_record_ cgsched_record *reply = NULL;
    int r = cgsched_submit(invocation->client, invocation->request, &reply);
    if (r < 0)
        return client_error(invocation->client, r);

    InOrder order = {.prefix = flag_value(invocation, "prefix")};
    if (order.prefix)
        must(sweep_init(&order.sweep, sweep, NULL));
    const ProgressHook hook = in_order_hook(&order);
    record_ids(reply, "ids", &order.ids);
    cgsched_options_free(TAKE(invocation->request, xoptions(NULL)));
    options_add_ids(invocation->request, "ids", &order.ids);
    int code = wait_with_progress(invocation, &hook);
    ids_clear(&order.ids);
    sweep_clear(&order.sweep);
    return order.has_failed ? EXIT_BROKEN : code;
}

static int run_submit(Invocation *invocation) {
    _cleanup_dict_ Dict sweep = {0};
    Error error;
    int code = check_wait(invocation) ?: request_add_program(invocation, 0);
    if (code != 0)
        return code;
    if (request_add_sweep(invocation, &sweep, &error) < 0)
        return usage_error("%s", error.message);

    advise_on_descriptors(invocation);
    advise_on_commands(invocation, &sweep);

    if (flag_given(invocation, "dry-run"))
        return dry_run(invocation, cgsched_submit, 0, &sweep);
    if (flag_given(invocation, "wait"))
        return submit_and_wait(invocation, &sweep);
    return submit_and_print(invocation, cgsched_submit);
}

static const FlagGroup submit_flags = {
    .title = "Waiting",
    .flags =
        (const Flag[]){
            SWITCH("wait", 0,
                   "wait, print each task's output in order, and exit with 1 if one failed",
                   .local = true),
            VALUED("prefix", 0, "TEXT", KIND_TEXT,
                   "with --wait, begin each line with this and a tab: {}", .local = true),
            {0},
        },
};

COMMAND(submit) = {
    .name = "submit",
    .section = SECTION_START,
    .summary = "Queue a command, and print its id",
    .description =
        "It runs as typed, without a shell, in your folder and with your umask and "
        "environment. A sweep makes many tasks, and prints FIRST-LAST.\n"
        "In a sweep, {.} is the value without its extension, {/} its file name, {//} its "
        "folder and {/.} its bare name. {#} is the task's number, and {%} its slot.",
    .usage = "[--] CMD [ARG...]",
    .operands = KIND_PROGRAM,
    .min_operands = 1,
    .max_operands = MANY,
    .common = {"cpus", "mem", "gpus", "time", "name", "after", "shell", "output", "each", "grid",
               "wait", "dry-run"},
    .groups = {&limit_flags, &label_flags, &policy_flags, &process_flags, &sweep_flags,
               &submit_flags, &dependency_flags, &fault_flags, &executor_flags},
    .examples =
        {{"cgsched submit -c 4 --mem 8G -t 2h -- make -j4", NULL},
         {"cgsched submit --after last --shell 'make check 2>&1 | tail'", "once that is done"},
         {"find . -name '*.log' | cgsched submit --each - -- gzip {}", "a task for each file"},
         {"ls *.wav | cgsched submit --wait --each - -- lame {} {.}.mp3", "as GNU parallel does"},
         {"cgsched submit --grid lr=0.1,0.01 --grid seed=1-5 -- ./train {lr} {seed}", "ten tasks"}},
    .other_names = {"add", "qsub", "queue", "enqueue"},
    .run = run_submit,
};
