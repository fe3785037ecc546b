#include <poll.h>

#include "base/file.h"
#include "cli/flags.h"
#include "cli/format.h"
#include "cli/json.h"
#include "cli/log.h"
#include "cli/message.h"

#define FOLLOW_MS 100
#define STARTED_STATES "running,cancelling,done,failed,cancelled"

typedef struct Rerun {
    uint64_t id;
    int64_t attempt;
} Rerun;

typedef struct Logs {
    Invocation *invocation;
    const char *stream;
    int64_t tail, attempt; /* -1 and 0 if not given */
    int id_width;          /* 0 for no prefixes */
    int code;
    JsonStream json;
    Ids unseen;           /* when following: tasks that had not started, */
    VECTOR(Rerun) reruns; /* those of them whose next attempt is not their first, by id, */
    VECTOR(Log) followed; /* and those that have started but not ended */
} Logs;

static void logs_clear(Logs *logs) {
    for (size_t i = 0; i < logs->followed.n; i++)
        log_clear(&logs->followed.items[i]);
    free(logs->followed.items);
    free(logs->reruns.items);
    ids_clear(&logs->unseen);
}

static void print_as_json(Logs *logs, Log *log) {
    _cleanup_buffer_ Buffer text = {0};
    log_skip_dropped(log);
    if (log->fd >= 0 && lseek(log->fd, log->offset, SEEK_SET) >= 0 &&
        fd_read_all(log->fd, INT32_MAX, &text) < 0)
        logs->code =
            usage_error("cannot hold the log of task %" PRIu64 " as JSON: add --tail", log->id);
    json_stream_add(&logs->json, json_pack("{s:I,s:I,s:o}", "id", (json_int_t)log->id, "attempt",
                                           (json_int_t)log->attempt, logs->stream,
                                           json_from_bytes(buffer_string(&text), text.size)));
}

static void print(Logs *logs, Log *log, bool last) {
    char prefix[64];
    snprintf(prefix, sizeof(prefix), "%s%*" PRIu64 ":%s ",
             colour_on(STDOUT_FILENO, (Colour)(COLOUR_GREEN + log->id % 5)), logs->id_width,
             log->id, colour_off(STDOUT_FILENO));
    int r = 0;
    if (logs->invocation->json)
        print_as_json(logs, log);
    else
        r = log_print(log, logs->id_width > 0 ? prefix : NULL, last);

    if (last && log->path_error == ESPIPE)
        message("task %" PRIu64 " wrote to %s, which keeps nothing", log->id, log->path);
    else if (r < 0 || (last && log->path_error != 0 && log->state >= STATE_RUNNING)) {
        message("cannot read %s of task %" PRIu64 ": %s", log->path ?: "the log", log->id,
                strerror(r < 0 ? -r : log->path_error));
        logs->code = EXIT_BROKEN;
    }
}

static int open_at_tail(const Logs *logs, Log *log) {
    int r = log_open(log, logs->invocation->client, logs->stream, logs->attempt);
    if (r >= 0 && logs->tail >= 0)
        log_seek_tail(log, (uint64_t)logs->tail, INT64_MAX);
    return r;
}

static int print_all(Logs *logs, const Ids *ids) {
    IDS_FOREACH (id, ids) {
        _cleanup_(log_clear) Log log = LOG_OF(id);
        int r = open_at_tail(logs, &log);
        if (r < 0 || ferror(stdout))
            return r;
        print(logs, &log, true);
    }
    if (logs->invocation->json)
        json_stream_end(&logs->json);
    return 0;
}

/* Prints what is new in one log, and goes on to the next attempt's. Returns 1 at its end. */
static int catch_up(Logs *logs, Log *log) {
    cgsched_client *client = logs->invocation->client;
    for (;;) {
        _cleanup_(log_clear) Log latest = LOG_OF(log->id);
        int r = log_open(&latest, client, logs->stream, logs->attempt);
        if (r >= 0 && log->fd < 0 && log->attempt <= latest.attempt)
            r = log_open(log, client, logs->stream, log->attempt);
        bool superseded = r >= 0 && latest.attempt > log->attempt;
        bool ended = r == -ENOENT || (r >= 0 && state_has_ended(latest.state));
        print(logs, log, superseded || ended);
        if (!superseded)
            return ended ? 1 : r == -ENOTCONN ? 0 : r;

        int64_t next = log->attempt + 1;
        log_clear(log);
        log->attempt = next;
    }
}

static int start_following(Logs *logs, Log *log) {
    int r = catch_up(logs, log);
    if (r == 0)
        VECTOR_PUSH(&logs->followed, TAKE(*log, LOG_OF(log->id)));
    return MIN(r, 0);
}

/* Sorts each task as it is at the start. */
static int take_task(const cgsched_record *task, void *userdata) {
    Logs *logs = userdata;
    if (task_elapsed(task) < 0 && !state_has_ended(task_state(task))) {
        Rerun rerun = {task_id(task), cgsched_record_int(task, "attempt", 1)};
        ids_add(&logs->unseen, rerun.id);
        if (rerun.attempt > 1)
            VECTOR_PUSH(&logs->reruns, rerun);
        return 0;
    }
    _cleanup_(log_clear) Log log = LOG_OF(task_id(task));
    int r = open_at_tail(logs, &log);
    return r < 0 ? r : start_following(logs, &log);
}

static int compare_rerun(const void *id, const void *rerun) {
    return CMP(*(const uint64_t *)id, ((const Rerun *)rerun)->id);
}

/* Several attempts may have come and gone between two rounds, and each is shown. */
static int follow_unseen(Logs *logs, uint64_t id) {
    _cleanup_(log_clear) Log log = LOG_OF(id);
    const Rerun *rerun = logs->reruns.n == 0 ? NULL
                                             : bsearch(&id, logs->reruns.items, logs->reruns.n,
                                                       sizeof(Rerun), compare_rerun);
    log.attempt = logs->attempt ?: rerun ? rerun->attempt : 1;
    return start_following(logs, &log);
}

static int select_unseen(const Logs *logs, const char *states, Ids *ids) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    _cleanup_record_ cgsched_record *reply = NULL;
    options_add_ids(request, "ids", &logs->unseen);
    cgsched_options_set(request, "state", states);
    cgsched_options_set_flag(request, "all-users", true);
    int r = cgsched_select(logs->invocation->client, request, &reply);
    record_ids(reply, "ids", ids);
    return r;
}

static void ids_subtract(Ids *ids, const Ids *subset) {
    _cleanup_ids_ Ids before = TAKE(*ids, (Ids){0});
    for (size_t i = 0, j = 0; i < before.n; i++) {
        IdRange rest = before.ranges[i];
        for (; j < subset->n && subset->ranges[j].first <= rest.last; j++) {
            if (subset->ranges[j].first > rest.first)
                ids_add_range(ids, rest.first, subset->ranges[j].first - 1);
            rest.first = subset->ranges[j].last + 1;
        }
        if (rest.first <= rest.last)
            ids_add_range(ids, rest.first, rest.last);
    }
}

static int follow_round(Logs *logs) {
    for (size_t i = logs->followed.n; i-- > 0;) {
        Log *log = &logs->followed.items[i];
        int r = catch_up(logs, log);
        if (r < 0)
            return r;
        if (r > 0) {
            log_clear(log);
            *log = logs->followed.items[--logs->followed.n];
        }
    }

    _cleanup_ids_ Ids started = {0};
    int r = logs->unseen.n > 0 ? select_unseen(logs, STARTED_STATES, &started) : 0;
    ids_subtract(&logs->unseen, &started);
    IDS_FOREACH (id, &started)
        if (r >= 0)
            r = follow_unseen(logs, id);
    fflush(stdout);
    return r == -ENOTCONN ? 0 : r;
}

/* The future brings a crashed daemon back and outlasts a stopped one; the rounds do neither. */
static int follow(Logs *logs, const Ids *ids) {
    cgsched_client *client = logs->invocation->client;
    _cleanup_options_ cgsched_options *selection = xoptions(NULL);
    _cleanup_future_ cgsched_future *future = NULL;
    options_add_ids(selection, "ids", ids);
    cgsched_options_set_flag(selection, "all-users", true);
    int r = cgsched_future_new(client, selection, &future);
    cgsched_options_set_strings(selection, "fields",
                                (char *[]){"id", "state", "attempt", "started_at", NULL});
    if (r < 0 || (r = cgsched_list_each(client, selection, take_task, logs)) < 0 ||
        (r = cgsched_future_fd(future)) < 0)
        return r;

    struct pollfd news = {.fd = r, .events = POLLIN};
    for (;; poll(&news, 1, FOLLOW_MS)) {
        int ended = cgsched_future_check(future, NULL);
        cgsched_set_autostart(client, ended > 0);
        r = follow_round(logs);
        if (r < 0 || ferror(stdout) || ended > 0)
            return r;
        if (ended < 0)
            return cgsched_future_check(future, NULL);
    }
}

static int read_count(const Invocation *invocation, const char *name, int64_t least, int64_t *ret) {
    const char *text = flag_value(invocation, name);
    if (text && (parse_integer(text, ret, NULL) < 0 || *ret < least))
        return usage_error("--%s: '%s' is not a number from %" PRId64 " up", name, text, least);
    return EXIT_SUCCESS;
}

static int run_logs(Invocation *invocation) {
    _cleanup_(logs_clear) Logs logs = {
        .invocation = invocation,
        .stream = flag_given(invocation, "stderr") ? "stderr" : "stdout",
        .tail = -1,
    };
    bool follows = flag_given(invocation, "follow");
    if (read_count(invocation, "tail", 0, &logs.tail) != 0 ||
        read_count(invocation, "attempt", 1, &logs.attempt) != 0)
        return EXIT_USAGE;
    if (follows && invocation->json)
        return usage_error("--follow and --json exclude each other");

    /* Another user's id should be refused for what it is, not be passed over. */
    if (invocation->n_operands > 0 && !flag_given(invocation, "owner"))
        cgsched_options_set_flag(invocation->request, "all-users", true);
    _cleanup_record_ cgsched_record *selected = NULL;
    _cleanup_ids_ Ids ids = {0};
    int r = cgsched_select(invocation->client, invocation->request, &selected);
    record_ids(selected, "ids", &ids);
    ids_normalize(&ids);
    if (ids_count(&ids) > 1 && !flag_given(invocation, "no-prefix"))
        logs.id_width = snprintf(NULL, 0, "%" PRIu64, ids.ranges[ids.n - 1].last);

    if (r >= 0)
        r = follows ? follow(&logs, &ids) : print_all(&logs, &ids);
    return r < 0 ? client_error(invocation->client, r) : logs.code;
}

static const FlagGroup logs_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            SWITCH("follow", 'f', "go on printing until the tasks have ended", .local = true),
            SWITCH("stderr", 0, "print stderr instead of stdout", .local = true),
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
                   "its task's id.",
    .usage = "IDS",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .needs_selection = true,
    .groups = {&logs_flags, &selection_flags},
    .examples = {{"cgsched logs -f last", NULL},
                 {"cgsched logs --stderr --tail 3 --state failed", "how each failure ended"}},
    .elsewhere = {"follow", "tail", "cat", "output"},
    .run = run_logs,
};
