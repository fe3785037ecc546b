/* `cgsched exec`: runs a shell or a command inside a task that runs. */
#include <paths.h>
#include <signal.h>
#include <sys/wait.h>

#include "cli/args/flags.h"
#include "cli/foreground/enter-task.h"
#include "cli/foreground/signals.h"
#include "cli/output/message.h"

static int find_task(const Invocation *invocation, uint64_t *ret_id) {
    _cleanup_options_ cgsched_options *selection = xoptions(NULL);
    _cleanup_record_ cgsched_record *reply = NULL;
    Error error;
    if (set_checked(selection, "ids", invocation->operands[0], &error) < 0)
        return usage_error("%s\nthe task comes first: cgsched exec ID [CMD]", error.message);
    int r = cgsched_select(invocation->client, selection, &reply);
    if (r == -EACCES) {
        message("task %s belongs to another user, and only they can enter it",
                invocation->operands[0]);
        return EXIT_BROKEN;
    }
    if (r < 0)
        return client_error(invocation->client, r);
    if (cgsched_record_count(reply, "ids") != 1)
        return usage_error("'%s' is not one task", invocation->operands[0]);
    *ret_id = cgsched_record_ids(reply, "ids", &(size_t){0})->first;
    return EXIT_SUCCESS;
}

static int add_command(const Invocation *invocation) {
    char **words = invocation->operands + 1;
    words += *words && streq(*words, "--");
    char *shell[] = {getenv("SHELL") ?: _PATH_BSHELL, NULL};
    if (cgsched_options_set_strings(invocation->request, "argv", *words ? words : shell) < 0)
        return usage_error("%s", cgsched_options_error(invocation->request));

    const char *folder = flag_value(invocation, "cwd");
    _cleanup_free_ char *path = folder ? realpath(folder, NULL) : NULL;
    if (folder && !path)
        return usage_error("--cwd: cannot find '%s': %s", folder, strerror(errno));
    if (path)
        cgsched_options_set(invocation->request, "cwd", path);
    return EXIT_SUCCESS;
}

/* The task's TERM describes the terminal that it was submitted from. */
static void add_terminal_type(const Invocation *invocation) {
    for (size_t i = 0; i < invocation->flags.n; i++)
        if (startswith(invocation->flags.items[i].value, "TERM="))
            return;
    _cleanup_free_ char *variable = xasprintf("TERM=%s", getenv("TERM") ?: "dumb");
    cgsched_options_set(invocation->request, "env", variable);
}

static int run_exec(Invocation *invocation) {
    if (invocation->n_operands == 0)
        return usage_error("which task? Write cgsched exec ID [CMD]");
    uint64_t id = 0;
    int code = add_command(invocation) ?: find_task(invocation, &id);
    if (code != 0)
        return code;
    int r = await_task_start(invocation->client, id, USEC_INFINITY, -1), status = 0;
    if (r < 0)
        return client_error(invocation->client, r);

    cgsched_options_set_int(invocation->request, "id", (int64_t)id);
    if (isatty(STDOUT_FILENO))
        add_terminal_type(invocation);
    code = enter_task(invocation->client, invocation->request, !flag_given(invocation, "no-pty"),
                      &status);
    if (code != 0)
        return code;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT)
        signals_die_of(SIGINT);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static const FlagGroup exec_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            VALUED("env", 'e', "NAME=VALUE", KIND_TEXT, "set a variable on top of the task's",
                   .read = read_variable),
            VALUED("cwd", 0, "DIR", KIND_FOLDER, "its folder (default: the task's)", .local = true),
            SWITCH("step", 0, "make it a step, which gets the signals that are sent to steps"),
            SWITCH("no-pty", 0, "pass your terminal on as it is, without job control",
                   .local = true),
            {0},
        },
};

COMMAND(exec) = {
    .name = "exec",
    .section = SECTION_START,
    .summary = "Open a shell, or run a command, inside a task of yours",
    .description =
        "It shares the task's limits, GPUs, folder and environment, and ends with the task at the "
        "latest. If the task is queued, this waits for its start. If this command dies, what it "
        "started gets SIGHUP.\n"
        "The exit code is the command's: 128+N for signal N, 126 or 127 if the program cannot run, "
        "and 125 if the task cannot be entered.",
    .usage = "ID [CMD [ARG...]]",
    .operands = KIND_PROGRAM,
    .min_operands = 1,
    .max_operands = MANY,
    .groups = {&exec_flags},
    .examples = {{"cgsched exec 7", "a shell beside task 7"},
                 {"cgsched exec 7 nvidia-smi", "the GPUs as it sees them"}},
    .other_names = {"attach", "enter", "ssh"},
    .run = run_exec,
};
