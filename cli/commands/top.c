/* `cgsched top`: checks the command line, and runs cgsched-top. That is a program of its own, in
 * cli/top/, as loading ncurses would slow every other command. */
#include "base/units.h"
#include "cli/args/command.h"
#include "cli/output/message.h"
#include "cli/output/terminal.h"

#define PROGRAM "cgsched-top"
#define SHORTEST_INTERVAL (100 * USEC_PER_MSEC)
#define LONGEST_INTERVAL (3600 * USEC_PER_SEC)

static int execute(char **argv) {
    static const char *const places[] = {"", "../libexec/cgsched/"};
    _cleanup_free_ char *self = realpath("/proc/self/exe", NULL);
    int length = self ? (int)(strrchr(self, '/') - self) : 0, cause = ENOENT;
    for (size_t i = 0; self && cause == ENOENT && i < ELEMENTSOF(places); i++) {
        _cleanup_free_ char *path = xasprintf("%.*s/%s" PROGRAM, length, self, places[i]);
        execv(path, argv);
        cause = errno;
    }
    message("cannot run " PROGRAM ": %s\nit belongs beside cgsched, or in ../libexec/cgsched",
            strerror(cause));
    return EXIT_BROKEN;
}

static int run_top(Invocation *invocation) {
    const char *interval = flag_value(invocation, "interval") ?: "1s";
    usec_t length;
    Error error = {0};
    if (parse_duration(interval, &length, &error) < 0)
        return usage_error("--interval: %s", error.message);
    if (length < SHORTEST_INTERVAL || length > LONGEST_INTERVAL)
        return usage_error("--interval: '%s' is not between 100ms and 1h", interval);
    if (invocation->json || !isatty(STDIN_FILENO) || !terminal_is_capable(STDOUT_FILENO))
        return usage_error("top draws on a terminal\n"
                           "for a script there are 'cgsched list --json' and 'cgsched events'");

    _cleanup_buffer_ Buffer filter = {0};
    for (size_t i = 0; i < invocation->n_operands; i++)
        buffer_printf(&filter, "%s%s", i > 0 ? " " : "", invocation->operands[i]);
    const char *scheduler = flag_given(invocation, "private")  ? "private"
                            : flag_given(invocation, "shared") ? "shared"
                                                               : "any";
    return execute(
        (char **)(const char *[]){PROGRAM, scheduler, interval, buffer_string(&filter), NULL});
}

static const FlagGroup top_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            VALUED("interval", 'd', "T", KIND_TEXT, "time between updates (default 1s)",
                   .local = true),
            {0},
        },
};

COMMAND(top) = {
    .name = "top",
    .section = SECTION_WATCH,
    .summary = "Watch and steer the queue on a live screen",
    .description =
        "It shows the pool, each task's use against its limits, and the log of the task under "
        "the cursor. Keys cancel, pause, retry and filter; '?' lists them.\n"
        "A FILTER is ids, a state, group=NAME, name=GLOB, queue=NAME, user=NAME, since=WHEN, "
        "until=WHEN, or text to find in the rows.",
    .usage = "[FILTER...]",
    .operands = KIND_TEXT,
    .max_operands = MANY,
    .groups = {&top_flags},
    .examples = {{"cgsched top group=sweep failed", NULL}},
    .other_names = {"watch", "htop", "tui", "sview"},
    .run = run_top,
};
