#include "cli/flags.h"
#include "cli/task-request.h"

static int run_submit(Invocation *invocation) {
    return request_add_program(invocation, 0) ?: submit_and_print(invocation, cgsched_submit);
}

static const FlagGroup sweep_flags = {
    .title = "Sweeps",
    .flags = (const Flag[]){
        VALUED("array", 'a', "0-99[:STEP][%MAX]", KIND_TEXT, "a task for each index, in {}"),
        VALUED("output", 'o', "FILE", KIND_FILE, "write stdout and stderr here, not to the logs"),
        VALUED("error", 0, "FILE", KIND_FILE, "write stderr here"),
        {0}}};

COMMAND(submit) = {
    .name = "submit",
    .section = SECTION_START,
    .summary = "Queue a command, and print its id",
    .usage = "[--] CMD [ARG...]",
    .operands = KIND_PROGRAM,
    .min_operands = 1,
    .max_operands = MANY,
    .groups = {&limit_flags, &label_flags, &policy_flags, &process_flags, &sweep_flags, &edge_flags,
               &fault_flags, &place_flags},
    .run = run_submit,
};
