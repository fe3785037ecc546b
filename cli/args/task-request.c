#include "cli/args/task-request.h"

#include "cli/args/advice.h"
#include "cli/args/flags.h"
#include "cli/args/input.h"
#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"
#include "protocol/limits.h"

/* The scheduler refuses this too, but bad usage must not start one. */
static int check_place(const Invocation *invocation) {
    static const char *const keys[] = {"partition", "account", "node", "sbatch"};
    for (size_t i = 0; i < ELEMENTSOF(keys); i++)
        if (cgsched_options_has(invocation->request, keys[i]) &&
            streq(flag_value(invocation, "on") ?: "", "local"))
            return usage_error("--%s is for Slurm, and so excludes --on local", keys[i]);
    return EXIT_SUCCESS;
}

/* A pipe or a descriptor of this process will be gone when the task starts, so it is read now. */
static bool is_fleeting(const char *path) {
    return streq(path, "-") || streq(path, "/dev/stdin") || path_is_descriptor(path);
}

static int add_stdin(Invocation *invocation) {
    const char *path = flag_value(invocation, "stdin");
    Error error;
    if (!path)
        return EXIT_SUCCESS;
    if (!is_fleeting(path))
        return set_checked(invocation->request, "stdin-file", path, &error) < 0
                   ? usage_error("--stdin: %s", error.message)
                   : EXIT_SUCCESS;

    for (size_t i = 0; i < invocation->flags.n; i++) {
        const GivenFlag *given = &invocation->flags.items[i];
        if (given->flag->local && given->flag->kind == KIND_FILE &&
            !streq(given->flag->name, "stdin") && streq(given->value, path))
            return usage_error("--stdin and --%s cannot both read %s", given->flag->name,
                               input_name(path));
    }
    _cleanup_buffer_ Buffer data = {0};
    int r = input_read_bytes(path, LIMIT_STDIN_BYTES, &data, &error);
    if (r < 0)
        return usage_error(
            "--stdin: %s%s", error.message,
            error.kind == ERROR_LIMIT ? "\nsave it in a file, and give --stdin that file" : "");
    must(cgsched_options_set_bytes(invocation->request, "stdin-data", buffer_string(&data),
                                   data.size));
    return EXIT_SUCCESS;
}

int request_add_program(Invocation *invocation, size_t first) {
    cgsched_options *request = invocation->request;
    bool has_words = invocation->n_operands > first;
    bool has_other = cgsched_options_has(request, "argv") || flag_given(invocation, "commands");
    if (has_words && has_other)
        return usage_error("'%s' is one word too many: --%s gives the command",
                           invocation->operands[first],
                           flag_given(invocation, "commands") ? "commands" : "wrap");
    if (!has_words && !has_other)
        return usage_error("the command is missing: write cgsched %s %s", invocation->command->name,
                           invocation->command->usage);
    if (has_words && cgsched_options_set_strings(request, "argv", invocation->operands + first) < 0)
        return usage_error("%s", cgsched_options_error(request));
    advise_on_program(invocation, first);
    return check_place(invocation) ?: add_stdin(invocation);
}

static void print_new_ids(const Invocation *invocation, const cgsched_record *reply) {
    _cleanup_buffer_ Buffer text = {0};
    format_ids(reply, "ids", 0, &text);
    if (!invocation->json) {
        puts(buffer_string(&text));
        return;
    }

    size_t n;
    const cgsched_range *ranges = cgsched_record_ids(reply, "ids", &n);
    json_print(json_pack("{s:I,s:s,s:I}", "id", (json_int_t)(n > 0 ? ranges[0].first : 0), "ids",
                         buffer_string(&text), "count",
                         (json_int_t)cgsched_record_count(reply, "ids")));
}

int submit_and_print(Invocation *invocation, cgsched_operation *operation) {
    _cleanup_record_ cgsched_record *reply = NULL;
    int r = operation(invocation->client, invocation->request, &reply);
    if (r < 0)
        return client_error(invocation->client, r);
    print_new_ids(invocation, reply);
    return EXIT_SUCCESS;
}
