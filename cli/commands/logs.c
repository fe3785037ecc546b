/* `cgsched logs`: prints tasks' output. The work is done in cli/logs/. */
#include "cli/logs/logs.h"
#include "cli/args/flags.h"
#include "cli/output/format.h"
#include "cli/output/message.h"

static void logs_clear(Logs *logs) {
    ids_clear(&logs->failed);
}

static int print_all(Logs *logs, const Ids *ids) {
    IDS_FOREACH (id, ids) {
        _cleanup_(task_logs_freep) TaskLogs *task = task_logs_new(id);
        int r = logs_open_at_tail(logs, task);
        if (r < 0 || ferror(stdout))
            return r;
        logs_print(logs, task, true);
        logs_hint(logs, task, task->of[0].state);
    }
    if (logs->invocation->json)
        json_stream_end(&logs->json);
    return 0;
}

static void mention_other_failures(Ids *failed) {
    uint64_t n = ids_count(failed);
    ids_normalize(failed);
    if (n > 0)
        message("%" PRIu64 " more task%s failed\n"
                "to see why: cgsched logs --stderr --state failed %" PRIu64 "-%" PRIu64,
                n, plural(n), failed->ranges[0].first, failed->ranges[failed->n - 1].last);
}

static int read_count(const Invocation *invocation, const char *name, int64_t least, int64_t *ret) {
    const char *text = flag_value(invocation, name);
    if (text && (parse_integer(text, ret, NULL) < 0 || *ret < least))
        return usage_error("--%s: '%s' is not a number from %" PRId64 " up", name, text, least);
    return EXIT_SUCCESS;
}

static int run_logs(Invocation *invocation) {
    bool both = flag_given(invocation, "both"), only_stderr = flag_given(invocation, "stderr");
    _cleanup_(logs_clear) Logs logs = {
        .invocation = invocation,
        .streams = {only_stderr ? "stderr" : "stdout", both ? "stderr" : NULL},
        .tail = -1,
        .follows = flag_given(invocation, "follow"),
        .printer = {.out = stdout},
    };
    if (read_count(invocation, "tail", 0, &logs.tail) != 0 ||
        read_count(invocation, "attempt", 1, &logs.attempt) != 0)
        return EXIT_USAGE;
    if (logs.follows && invocation->json)
        return usage_error("--follow and --json exclude each other");
    if (both && only_stderr)
        return usage_error("--both and --stderr exclude each other");

    /* Select other users' ids too, so that they get "access denied" instead of being silently
     * skipped. */
    if (invocation->n_operands > 0 && !flag_given(invocation, "owner"))
        cgsched_options_set_flag(invocation->request, "all-users", true);
    _cleanup_record_ cgsched_record *selected = NULL;
    _cleanup_ids_ Ids ids = {0};
    int r = cgsched_select(invocation->client, invocation->request, &selected);
    record_ids(selected, "ids", &ids);
    ids_normalize(&ids);
    if (ids_count(&ids) > 1 && !flag_given(invocation, "no-prefix"))
        logs.printer.id_width = snprintf(NULL, 0, "%" PRIu64, ids.ranges[ids.n - 1].last);
    logs.printer.mixes = both || logs.printer.id_width > 0;

    if (r >= 0)
        r = logs.follows ? logs_follow(&logs, &ids) : print_all(&logs, &ids);
    mention_other_failures(&logs.failed);
    return r < 0 ? client_error(invocation->client, r) : logs.code;
}

static const FlagGroup logs_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            SWITCH("follow", 'f', "go on printing until the tasks have ended", .local = true),
            SWITCH("stderr", 0, "print stderr instead of stdout", .local = true),
            SWITCH("both", 0, "print stdout and stderr", .local = true),
            VALUED("tail", 0, "N", KIND_TEXT, "only the last N lines of each", .local = true),
            VALUED("attempt", 0, "N", KIND_TEXT, "of an earlier attempt, counted from 1",
                   .local = true),
            SWITCH("no-prefix", 0, "leave out the ids before the lines of many tasks",
                   .local = true),
            {0},
        },
};

COMMAND(logs) = {
    .name = "logs",
    .section = SECTION_WATCH,
    .summary = "Print what tasks wrote",
    .description = "One task's output is printed byte for byte. With many, each line begins with "
                   "its task's id. There, and with --tail or --both, a progress bar shows only its "
                   "latest state.",
    .usage = "IDS",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .needs_selection = true,
    .groups = {&logs_flags, &selection_flags},
    .examples = {{"cgsched logs -f --both last", NULL},
                 {"cgsched logs --stderr --tail 3 --state failed", "how each failure ended"}},
    .other_names = {"follow", "tail", "cat", "output"},
    .run = run_logs,
};
