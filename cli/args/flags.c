#include "cli/args/flags.h"

#include <pwd.h>

#include "base/units.h"
#include "cli/args/moment.h"
#include "cli/args/slurm-spellings.h"
#include "protocol/options.h"
#include "protocol/state.h"
#include "protocol/warning-signal.h"

int set_checked(cgsched_options *options, const char *key, const char *text, Error *error) {
    int r = option_check(key, text, error);
    if (r >= 0)
        must(cgsched_options_set(options, key, text));
    return r;
}

int set_user(cgsched_options *options, const char *key, const char *value, Error *error) {
    const struct passwd *user = getpwnam(value);
    if (user)
        return cgsched_options_set_int(options, key, user->pw_uid);
    if (set_checked(options, key, value, NULL) < 0)
        return error_set(error, ERROR_INVALID, "there is no user '%s'", value);
    return 0;
}

int read_owner(cgsched_options *options, const char *value, Error *error) {
    return set_user(options, "owner", value, error);
}

int read_resource(cgsched_options *options, const char *value, Error *error) {
    const char *equals = strchr(value, '=');
    uint64_t count;
    if (!equals || equals == value || parse_milli(equals + 1, &count, NULL) < 0)
        return error_set(error, ERROR_INVALID, "'%s' is not NAME=N, such as licence=1", value);
    return set_checked(options, "resource", value, error);
}

/* Unlike docker's -e, a bare NAME is refused: the task inherits the whole environment anyway. */
static int set_variable(cgsched_options *options, const char *key, const char *value,
                        Error *error) {
    if (*value == '=' || !strchr(value, '='))
        return error_set(error, ERROR_INVALID, "'%s' is not NAME=VALUE", value);
    return set_checked(options, key, value, error);
}

int read_variable(cgsched_options *options, const char *value, Error *error) {
    return set_variable(options, "env", value, error);
}

static int read_variable_pattern(cgsched_options *options, const char *value, Error *error) {
    return set_variable(options, "env-pattern", value, error);
}

int read_begin(cgsched_options *options, const char *value, Error *error) {
    usec_t now = clock_now(CLOCK_REALTIME), shift = moment_shift(value, now), moment;
    int r = parse_moment(value, now, &moment, error);
    if (r < 0)
        return r;
    if (cgsched_options_set_double(options, "begin", usec_to_seconds(moment)) < 0)
        return error_set(error, ERROR_INVALID, "'%s' is too far ahead", value);
    cgsched_options_unset(options, "begin-shift");
    if (shift > 0)
        must(cgsched_options_set_double(options, "begin-shift", usec_to_seconds(shift)));
    return 0;
}

static int read_bash(cgsched_options *options, _unused_ const char *value, _unused_ Error *error) {
    cgsched_options_set_flag(options, "shell", true);
    return cgsched_options_set_flag(options, "bash", true);
}

const FlagGroup common_flags = {
    .title = "Options of every command",
    .flags =
        (const Flag[]){
            SWITCH("json", 0, "print data as JSON", .local = true),
            SWITCH("private", 0, "use your own scheduler", .local = true),
            SWITCH("shared", 0, "use the machine's shared scheduler", .local = true),
            SWITCH("help", 'h', "show this help", .local = true),
            {0},
        },
};

const FlagGroup selection_flags = {
    .title = "Selecting tasks (filters and IDS intersect)",
    .selects = true,
    .flags =
        (const Flag[]){
            SWITCH("all", 0, "every task"),
            VALUED("group", 'g', "NAME", KIND_GROUP, "those of a group"),
            VALUED("name", 'n', "GLOB", KIND_TEXT, "those whose name matches"),
            VALUED("queue", 0, "NAME", KIND_QUEUE, "those in a queue"),
            VALUED("state", 0, "S[,S]", KIND_CHOICE,
                   "waiting, ready, running, paused, cancelling, done, failed or cancelled",
                   .choices = state_names),
            VALUED("reason", 0, "R[,R]", KIND_CHOICE,
                   "exit, signal, timeout, oom, quota, start, dependency, lost, cancel, halt, "
                   "skipped, preempted or output",
                   .choices = reason_names + 1),
            VALUED("since", 0, "WHEN", KIND_TEXT,
                   "ended then or later, or if unfinished, submitted: 2h, 08:00, today"),
            VALUED("until", 0, "WHEN", KIND_TEXT, "the same, then or earlier: 30d, 2025-05-01"),
            VALUED("owner", 0, "USER", KIND_USER, "those of a user", .read = read_owner),
            SWITCH("all-users", 0, "those of every user"),
            {0},
        },
};

static const Flag limits[] = {
    VALUED("cpus", 'c', "N", KIND_TEXT,
           "reserve N CPUs and cap it there; 0 does neither (default: reserve 1, no cap)"),
    SWITCH("pin", 0, "give it whole cores that no other pinned task has"),
    VALUED("mem", 0, "SIZE", KIND_TEXT,
           "reserve memory, and kill it past that: 512M, 4G; or learn it: auto, auto:16G"),
    VALUED("pids", 0, "N", KIND_TEXT, "the most processes and threads"),
    VALUED("io-max", 0, "RATE", KIND_TEXT, "the most that it reads, or writes, in a second: 50M"),
    VALUED("io-weight", 0, "N", KIND_TEXT, "its share of a busy disk, 1 to 10000 (default 100)"),
    VALUED("gpus", 0, "N", KIND_TEXT, "give it GPUs; 0.5 shares one, and a100:2 names a model",
           .read = read_gpus),
    VALUED("gpu-mem", 0, "SIZE", KIND_TEXT,
           "hold it to a share of one GPU by memory; auto[:MAX] learns it"),
    VALUED("resource", 0, "NAME=N", KIND_TEXT, "reserve a counted resource, such as a licence",
           .read = read_resource),
    VALUED("time", 't', "T", KIND_TEXT, "time limit: 90s, 1h30m, 2d, 01:30:00, 2-12"),
    SWITCH("grow", 0, "if it passes its memory or time limit, run it again with twice as much"),
    VALUED("grace", 0, "T", KIND_TEXT, "wait between SIGTERM and the kill (default 10s)"),
    VALUED("linger", 0, "T", KIND_TEXT,
           "once it exits, wait for the processes that it left (default 2s)"),
    VALUED("cpus-per-task", 0, "N", KIND_TEXT, NULL, .key = "cpus"),
    VALUED("gpus-per-task", 0, "N", KIND_TEXT, NULL, .read = read_gpus),
    VALUED("gres", 0, "gpu:N", KIND_TEXT, NULL, .read = read_gres),
    {0},
};

const FlagGroup limit_flags = {.title = "Limits", .flags = limits};
const FlagGroup limit_change_flags = {.title = "Changes", .flags = limits, .changes = true};

const FlagGroup label_flags = {
    .title = "Labels and order",
    .flags =
        (const Flag[]){
            VALUED("name", 'n', "NAME", KIND_TEXT, "a name to show and select it by"),
            VALUED("group", 'g', "NAME", KIND_GROUP, "a group to select it by"),
            VALUED("queue", 0, "NAME", KIND_QUEUE, "its queue; see 'cgsched queues'"),
            VALUED("tag", 0, "KEY=VALUE", KIND_TEXT, "a note to keep in its record"),
            SWITCH("hold", 0, "queue it paused, until 'cgsched resume'"),
            VALUED("job-name", 'J', "NAME", KIND_TEXT, NULL, .key = "name"),
            {0},
        },
};

static const Flag policy[] = {
    VALUED("priority", 'p', "N", KIND_TEXT, "order among your tasks, higher first (default 0)"),
    VALUED("begin", 0, "WHEN", KIND_TEXT, "start no earlier: 30m, 22:00, 2031-05-01T08:00",
           .read = read_begin),
    VALUED("every", 0, "T", KIND_TEXT, "run it again and again, counting from --begin: 1d, 6h"),
    VALUED("max-running", 0, "N", KIND_TEXT, "run at most N tasks of the submit at once"),
    SWITCH("preemptible", 0, "let it be requeued for a task of higher priority; may pass your cap"),
    SWITCH("preempt", 0, "requeue your own tasks of lower priority to make room for it"),
    VALUED("signal", 0, "SIG@T", KIND_TEXT,
           "warn its main process before a time limit or pre-emption: USR1@60s"),
    VALUED("signal-to", 0, "WHOM", KIND_CHOICE, "who gets that warning: main, steps or all",
           .choices = signal_target_names),
    VALUED("retries", 0, "N", KIND_TEXT, "run it again up to N times if it fails"),
    VALUED("retry-delay", 0, "T", KIND_TEXT, "wait before the first retry; later waits grow"),
    {0},
};

const FlagGroup policy_flags = {.flags = policy};
const FlagGroup policy_change_flags = {.flags = policy, .changes = true};

const FlagGroup variable_change_flags = {
    .changes = true,
    .flags =
        (const Flag[]){
            VALUED("env", 'e', "NAME=VALUE", KIND_TEXT, "set a variable, and keep the others",
                   .read = read_variable),
            {0},
        },
};

const FlagGroup message_flags = {
    .title = "The record",
    .flags =
        (const Flag[]){
            VALUED("message", 'm', "TEXT", KIND_TEXT, "say why, in the tasks' records"),
            {0},
        },
};

const FlagGroup process_flags = {
    .title = "The process",
    .flags =
        (const Flag[]){
            SWITCH("shell", 0, "run the words as one string with sh -c"),
            SWITCH("bash", 0, "like --shell, but with bash", .read = read_bash),
            SWITCH("copy", 0, "copy the script now and run the copy, so that you can edit it",
                   .local = true),
            VALUED("cwd", 0, "DIR", KIND_FOLDER, "its folder (default: the current one)"),
            VALUED("env", 'e', "NAME=VALUE", KIND_TEXT, "set a variable on top of your environment",
                   .read = read_variable),
            VALUED("env-pattern", 0, "NAME=TEXT", KIND_TEXT,
                   "the same with the patterns of --output, as in JOB=%j",
                   .read = read_variable_pattern),
            VALUED("output", 'o', "FILE", KIND_FILE,
                   "write its stdout and stderr to a file; %j is its id, %a its index"),
            VALUED("error", 0, "FILE", KIND_FILE, "write its stderr to a file of its own"),
            SWITCH("append", 0, "add to those files, instead of emptying them at each attempt"),
            VALUED("timeout-note", 0, "TEXT", KIND_TEXT,
                   "add this line to its stderr if it is stopped at its time limit"),
            VALUED("stdin", 0, "FILE", KIND_FILE,
                   "give it a file as input; - is your stdin, read now", .local = true),
            SWITCH("unbuffered", 'u', "have it write each line at once, so that a kill loses none"),
            SWITCH("tmp", 0, "give it a TMPDIR of its own, which is removed when it ends"),
            SWITCH("dry-run", 0, "check everything and print the commands, but queue nothing"),
            SWITCH("detach", 0, "do not cancel it with its parent task or driver"),
            VALUED("notify", 0, "CMD", KIND_TEXT,
                   "a shell line to run when it has ended; $CGSCHED_STATE says how"),
            VALUED("chdir", 'D', "DIR", KIND_FOLDER, NULL, .key = "cwd"),
            VALUED("wrap", 0, "CMD", KIND_TEXT, NULL, .read = read_wrap),
            {0},
        },
};

const FlagGroup dependency_flags = {
    .title = "Prerequisites",
    .flags =
        (const Flag[]){
            VALUED("after", 0, "IDS", KIND_IDS, "start once all of them are done"),
            VALUED("after-any", 0, "IDS", KIND_IDS, "start once all have ended, in any way"),
            VALUED("after-fail", 0, "IDS", KIND_IDS, "start once one has failed; else be skipped"),
            VALUED("after-tree", 0, "IDS", KIND_IDS,
                   "start once they, and all the tasks that they submit, are done"),
            VALUED("input", 0, "IDS", KIND_IDS,
                   "like --after, with their results at $CGSCHED_INPUT_0, _1, ..."),
            VALUED("after-each", 0, "IDS", KIND_IDS, "--after, element by element of two sweeps"),
            VALUED("input-each", 0, "IDS", KIND_IDS, "--input, element by element of two sweeps"),
            VALUED("when", 0, "TEST:IDS", KIND_TEXT,
                   "start once they have started, ended, are done or not-done"),
            VALUED("when-any", 0, "TEST:IDS", KIND_TEXT, "the same; one of these is enough"),
            VALUED("dependency", 'd', "afterok:ID", KIND_TEXT, NULL, .read = read_dependency),
            {0},
        },
};

const FlagGroup fault_flags = {
    .title = "Failures and results",
    .flags =
        (const Flag[]){
            SWITCH("fail-fast", 0, "cancel the rest of this submit when one task fails"),
            VALUED("max-failures", 0, "N", KIND_TEXT, "the same after N failures"),
            VALUED("reads", 0, "PATH", KIND_FILE,
                   "an input file or folder; it need not run again until one changes"),
            VALUED("writes", 0, "PATH", KIND_FILE,
                   "an output that it must make; it runs again if one changes or is gone"),
            SWITCH("pure", 0, "its result may be dropped, and rebuilt by running it again"),
            VALUED("key", 0, "TEXT", KIND_TEXT,
                   "submit it only once: if a task has this key, print that one's id"),
            {0},
        },
};

const FlagGroup executor_flags = {
    .title = "Where it runs",
    .flags =
        (const Flag[]){
            VALUED("on", 0, "WHERE", KIND_CHOICE, "local, slurm or auto",
                   .choices = (const char *const[]){"local", "slurm", "auto", NULL}),
            VALUED("partition", 0, "NAME", KIND_TEXT, "Slurm's partition"),
            VALUED("account", 'A', "NAME", KIND_TEXT, "Slurm's account"),
            VALUED("node", 0, "NAME", KIND_TEXT, "a Slurm node"),
            VALUED("sbatch", 0, "ARG", KIND_TEXT, "one more argument for sbatch"),
            VALUED("nodelist", 'w', "NAME", KIND_TEXT, NULL, .key = "node"),
            {0},
        },
};
