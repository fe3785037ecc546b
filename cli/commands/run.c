/* `cgsched run`: runs one task in the foreground. */
#include "cli/args/advice.h"
#include "cli/args/flags.h"
#include "cli/args/task-request.h"
#include "cli/commands/submitting.h"
#include "cli/foreground/run-task.h"

static int run_run(Invocation *invocation) {
    int code = request_add_program(invocation, 0);
    if (code != 0)
        return code;
    if (flag_given(invocation, "dry-run"))
        return dry_run(invocation, cgsched_submit, 0, NULL);
    advise_on_retries(invocation);
    return run_task(invocation);
}

static const FlagGroup run_flags = {
    .flags =
        (const Flag[]){
            SWITCH("no-pty", 0, "pass your terminal on as it is, without job control",
                   .local = true),
            SWITCH("pty", 0, NULL, .local = true),
            {0},
        },
};

COMMAND(run) = {
    .name = "run",
    .section = SECTION_START,
    .summary = "Run a command in its turn, in the foreground",
    .description =
        "The task uses your stdin, stdout, stderr and other open descriptors, and is cancelled if "
        "this command "
        "dies. Ctrl-C cancels it and Ctrl-Z pauses it, unless it is interactive, like a "
        "shell: then it gets the keys.\n"
        "The exit code is the task's: 128+N for signal N, 124 for its time limit, 126 or "
        "127 if the program cannot run, and 125 for any other end.",
    .usage = "[--] CMD [ARG...]",
    .operands = KIND_PROGRAM,
    .min_operands = 1,
    .max_operands = MANY,
    .groups = {&limit_flags, &label_flags, &policy_flags, &process_flags, &run_flags,
               &dependency_flags, &fault_flags, &executor_flags},
    .refused_flags = {"key", "every", "reads", "writes"},
    .examples = {{"cgsched run -c 8 --mem 16G -- make -j8", NULL},
                 {"cgsched run --gpus 1 -t 2h -- bash", "a shell that holds a GPU"}},
    .run = run_run,
};
