/* `cgsched help`: lists the commands, or explains one. */
#include "cli/args/help.h"
#include "cli/output/message.h"

static int run_help(Invocation *invocation) {
    if (invocation->n_operands == 0) {
        help_overview(stdout);
        return EXIT_SUCCESS;
    }

    size_t n_words;
    const Command *command = command_find(invocation->operands, &n_words);
    if (!command)
        return command_unknown(invocation->operands);
    help_command(command, stdout);
    return EXIT_SUCCESS;
}

COMMAND(help) = {
    .name = "help",
    .section = SECTION_SCHEDULER,
    .summary = "List the commands, or explain one",
    .usage = "[COMMAND]",
    .operands = KIND_TEXT,
    .max_operands = 2,
    .examples = {{"cgsched help submit", NULL}},
    .run = run_help,
};
