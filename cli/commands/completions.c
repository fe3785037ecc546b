/* `cgsched completions`: prints a shell's completion script, and answers that script's queries. */
#include <signal.h>

#include "base/embed.h"
#include "base/text.h"
#include "cli/args/completions.h"
#include "cli/output/message.h"

#define TIMEOUT_SECONDS 3

EMBED_TEXT(bash_script, "completions/bash/cgsched");
EMBED_TEXT(zsh_script, "completions/zsh/_cgsched");
EMBED_TEXT(fish_script, "completions/fish/cgsched.fish");

static void give_up(_unused_ int number) {
    _exit(EXIT_TIMEOUT);
}

static int run_completions(Invocation *invocation) {
    if (flag_given(invocation, "for")) {
        /* A daemon that does not answer must not hang the shell. */
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL);
        alarm(TIMEOUT_SECONDS);
        completions_print(invocation->operands, invocation->n_operands);
        return EXIT_SUCCESS;
    }

    const char *const scripts[] = {bash_script, zsh_script, fish_script};
    int shell = text_index(completion_shells, invocation->operands[0]);
    if (shell < 0 || invocation->n_operands > 1)
        return usage_error("name one shell: bash, zsh or fish");
    fputs(scripts[shell], stdout);
    return EXIT_SUCCESS;
}

static const FlagGroup completions_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            SWITCH("for", 0, "list what could finish the words after --; the scripts call this",
                   .local = true),
            {0},
        },
};

COMMAND(completions) = {
    .name = "completions",
    .section = SECTION_SCHEDULER,
    .summary = "Print the completion script for bash, zsh or fish",
    .description = "Installing cgsched puts the scripts where the shells find them. They complete "
                   "commands, options, ids and groups, and never start a daemon.",
    .usage = "SHELL",
    .operands = KIND_TEXT,
    .min_operands = 1,
    .max_operands = MANY,
    .groups = {&completions_flags},
    .examples = {{"eval \"$(cgsched completions bash)\"", "or zsh, after compinit"},
                 {"cgsched completions fish | source", NULL}},
    .other_names = {"completion"},
    .run = run_completions,
};
