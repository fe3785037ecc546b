#include "cli/task-request.h"

#include "cli/format.h"
#include "cli/json.h"
#include "cli/message.h"

/* A flag that only Slurm understands would otherwise be ignored without a word. */
static int imply_slurm(Invocation *invocation) {
    static const char *const keys[] = {"partition", "account", "node", "sbatch"};
    const char *on = flag_value(invocation, "on");
    for (size_t i = 0; i < ELEMENTSOF(keys); i++) {
        if (!cgsched_options_has(invocation->request, keys[i]))
            continue;
        if (on && streq(on, "local"))
            return usage_error("--%s is for Slurm, and so excludes --on local", keys[i]);
        cgsched_options_set(invocation->request, "on", on ?: "slurm");
    }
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
    return imply_slurm(invocation);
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
