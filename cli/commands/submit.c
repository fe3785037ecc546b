/* `cgsched submit`: queues a command or a sweep. */
#include "cli/args/advice.h"
#include "cli/args/flags.h"
#include "cli/args/sweep-flags.h"
#include "cli/args/task-request.h"
#include "cli/commands/submitting.h"
#include "cli/output/message.h"

static int run_submit(Invocation *invocation) {
    _cleanup_dict_ Dict sweep = {0};
    Error error;
    int code = request_add_program(invocation, 0);
    if (code != 0)
        return code;
    if (request_add_sweep(invocation, &sweep, &error) < 0)
        return usage_error("%s", error.message);

    advise_on_descriptors(invocation);
    advise_on_commands(invocation, &sweep);

    if (flag_given(invocation, "dry-run"))
        return dry_run(invocation, cgsched_submit, 0, &sweep);
    return submit_and_print(invocation, cgsched_submit);
}

COMMAND(submit) = {
    .name = "submit",
    .section = SECTION_START,
    .summary = "Queue a command, and print its id",
    .description = "It runs as typed, without a shell, in your folder and with your umask and "
                   "environment. A sweep makes many tasks, and prints FIRST-LAST.",
    .usage = "[--] CMD [ARG...]",
    .operands = KIND_PROGRAM,
    .min_operands = 1,
    .max_operands = MANY,
    .groups = {&limit_flags, &label_flags, &policy_flags, &process_flags, &sweep_flags,
               &dependency_flags, &fault_flags, &executor_flags},
    .examples =
        {{"cgsched submit -c 4 --mem 8G -t 2h -- make -j4", NULL},
         {"cgsched submit --after last --shell 'make check 2>&1 | tail'", "once that is done"},
         {"find . -name '*.log' | cgsched submit --each - -- gzip {}", "a task for each file"},
         {"cgsched submit --grid lr=0.1,0.01 --grid seed=1-5 -- ./train {lr} {seed}", "ten tasks"}},
    .other_names = {"add", "sbatch", "qsub", "queue", "enqueue"},
    .run = run_submit,
};
