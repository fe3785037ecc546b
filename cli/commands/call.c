/* `cgsched call`: sends input to an actor, and prints the answer. */
#include "cli/args/flags.h"
#include "cli/args/input.h"
#include "cli/args/sweep-flags.h"
#include "cli/commands/submitting.h"
#include "cli/output/message.h"
#include "cli/output/results.h"
#include "protocol/limits.h"

static int add_payload(Invocation *invocation, Error *error) {
    const char *text = invocation->operands[1], *each = flag_value(invocation, "each"),
               *file = flag_value(invocation, "file");
    if (!!text + !!each + !!file > 1)
        return error_set(error, ERROR_INVALID, "give only one of TEXT, --each and --file");
    if (!each && (flag_given(invocation, "null") || flag_given(invocation, "encoding")))
        return error_set(error, ERROR_INVALID, "-0 and --encoding need --each");
    if (text)
        return set_checked(invocation->request, "payload", text, error);

    if (each) {
        _cleanup_dict_ Dict sweep = {0};
        return request_add_sweep(invocation, &sweep, error);
    }

    _cleanup_buffer_ Buffer data = {0};
    int r = file || !isatty(STDIN_FILENO)
                ? input_read_bytes(file ?: "-", LIMIT_CALL_BYTES, &data, error)
                : 0;
    if (!file && data.size > 0 && data.data[data.size - 1] == '\n')
        buffer_truncate(&data, data.size - 1);
    if (r >= 0)
        cgsched_options_set_bytes(invocation->request, "payload", data.data, data.size);
    return r;
}

static int call_and_print(Invocation *invocation) {
    _cleanup_options_ cgsched_options *selection = xoptions(NULL);
    _cleanup_record_ cgsched_record *reply = NULL;
    int r = cgsched_submit(invocation->client, invocation->request, &reply);
    if (r < 0)
        return client_error(invocation->client, r);

    size_t n;
    const cgsched_range *ids = cgsched_record_ids(reply, "ids", &n);
    cgsched_options_set_ids(selection, "ids", ids, n);
    return print_results(invocation->client, selection, invocation->json,
                         !flag_given(invocation, "file"));
}

static int run_call(Invocation *invocation) {
    Error error;
    if (set_checked(invocation->request, "actor", invocation->operands[0], &error) < 0 ||
        add_payload(invocation, &error) < 0)
        return usage_error("%s", error.message);
    return flag_given(invocation, "async") ? submit_and_print(invocation, cgsched_submit)
                                           : call_and_print(invocation);
}

static const FlagGroup call_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            SWITCH("async", 0, "print the call's id, for 'fetch' or --input, and do not wait",
                   .local = true),
            VALUED("each", 0, "FILE", KIND_FILE, "a call for each line; - is stdin", .local = true),
            SWITCH("null", '0', "with --each: lines end in a NUL", .local = true),
            ENCODING_FLAG,
            VALUED("file", 0, "FILE", KIND_FILE,
                   "send these bytes, and print the answer's, exactly", .local = true),
            VALUED("worker", 0, "K", KIND_TEXT,
                   "aim it at one worker of the actor, counted from 0"),
            SWITCH("detach", 0, "do not cancel it with its parent task or driver"),
            {0},
        },
};

COMMAND(call) = {
    .name = "call",
    .section = SECTION_RESULTS,
    .summary = "Send a line to an actor, and print its answer",
    .description = "Without TEXT, the line is read from stdin. A call is a task: it has an id, and "
                   "can be waited for, cancelled and used as an input. Of the limits, a call to an "
                   "actor has only --time, and a call to a worker pool has all.",
    .usage = "NAME [TEXT]",
    .operands = KIND_ACTOR,
    .min_operands = 1,
    .max_operands = 2,
    .groups = {&call_flags, &limit_flags, &label_flags, &policy_flags, &dependency_flags,
               &fault_flags},
    .examples = {{"cgsched call calc '2^64'", NULL},
                 {"cgsched call --each questions.txt model > answers.txt", NULL}},
    .run = run_call,
};
