#include "cli/args/task-request.h"

#include "cli/args/advice.h"
#include "cli/args/flags.h"
#include "cli/args/input.h"
#include "cli/output/message.h"
#include "protocol/limits.h"
#include "protocol/options.h"

/* The scheduler refuses this too, but a usage error should not start a daemon. */
static int check_slurm_flags(const Invocation *invocation) {
    for (const Option *option = NULL; (option = option_next(option, OPTIONS_SLURM));)
        if (cgsched_options_has(invocation->request, option->key) &&
            streq(flag_value(invocation, "on") ?: "", "local"))
            return usage_error("--%s is for Slurm, and so excludes --on local", option->key);
    return EXIT_SUCCESS;
}

/* Whether the path is a pipe or a descriptor of this process. That will be gone when the task
 * starts, so its contents are read now. */
static bool is_transient(const char *path) {
    return streq(path, "-") || streq(path, "/dev/stdin") || path_is_descriptor(path);
}

static int add_stdin(Invocation *invocation) {
    const char *path = flag_value(invocation, "stdin");
    Error error;
    if (!path)
        return EXIT_SUCCESS;
    if (!is_transient(path))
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

static int add_script(Invocation *invocation, const char *path) {
    if (!flag_given(invocation, "copy"))
        return EXIT_SUCCESS;
    if (!path || cgsched_options_has(invocation->request, "shell"))
        return usage_error("--copy needs the path of a script, not a shell line");

    _cleanup_buffer_ Buffer script = {0};
    Error error;
    if (input_read_bytes(path, LIMIT_SCRIPT_BYTES, &script, &error) < 0)
        return usage_error("--copy: %s", error.message);
    if (script.size == 0)
        return usage_error("--copy: %s is empty", input_name(path));
    must(cgsched_options_set_bytes(invocation->request, "script", script.data, script.size));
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
    return check_slurm_flags(invocation) ?: add_script(invocation, has_words ? invocation->operands[first] : NULL) ?: add_stdin(invocation);
}
