/* cgsched: finds the command, reads its flags, and runs it. */
#include <fcntl.h>

#include "base/text.h"
#include "cli/args/command.h"
#include "cli/args/help.h"
#include "cli/output/message.h"
#include "cli/slurm/arguments.h"

/* Opens /dev/null on any that is closed. Otherwise the scheduler's socket could get the number of
 * stdout, and be printed to. */
static void fill_standard_descriptors(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            _exit(EXIT_BROKEN);
}

static int run_command(const Command *command, char **words) {
    if (command->slurm)
        return slurm_main(command->slurm, words);

    _cleanup_(invocation_clear) Invocation invocation = {.command = command};
    Error error = {0};
    if (invocation_parse(&invocation, words, &error) < 0)
        return usage_error("%s", error.message);
    if (flag_given(&invocation, "help")) {
        help_command(command, stdout);
        return EXIT_SUCCESS;
    }

    if (flag_given(&invocation, "private") && flag_given(&invocation, "shared"))
        return usage_error("--private and --shared exclude each other");
    invocation.client = invocation_new_client(&invocation);
    cgsched_set_notice_handler(invocation.client, message_notice, NULL);
    return command->run(&invocation);
}

static int dispatch(char **words) {
    /* Slurm's commands print their own help. */
    const Command *topic =
        streq_or_null(words[0], "help") && words[1] ? command_find(words + 1, &(size_t){0}) : NULL;
    if (topic && topic->slurm)
        return slurm_main(topic->slurm, (char *[]){"--help", NULL});

    static const char *const leading[] = {"--private", "--shared", "--json", NULL};
    char **name = words;
    while (*name && text_index(leading, *name) >= 0)
        name++;

    if (*name && (streq(*name, "--version") || streq(*name, "-V"))) {
        printf("cgsched %s\n", cgsched_version());
        return EXIT_SUCCESS;
    }
    if (*name && (streq(*name, "--help") || streq(*name, "-h")))
        *name = "help";

    size_t n_words = 0;
    if (!*name || **name == '-')
        return run_command(command_find((char *[]){"list", NULL}, &n_words), words);
    const Command *command = command_find(name, &n_words);
    if (!command)
        return command_unknown(name);

    /* Flags that came before the name move up to join the rest. */
    memmove(words + n_words, words, (size_t)(name - words) * sizeof(char *));
    return run_command(command, words + n_words);
}

int main(int argc, char **argv) {
    fill_standard_descriptors();
    size_t n_words;
    const Command *own =
        argc > 0 ? command_find((char *[]){basename(argv[0]), NULL}, &n_words) : NULL;
    int code = own && own->slurm ? slurm_main(own->slurm, argv + 1) : dispatch(argv + (argc > 0));
    if (fflush(stdout) != 0 || ferror(stdout))
        return output_error(errno);
    return code;
}
