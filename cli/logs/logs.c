#include "cli/logs/logs.h"

#include "cli/logs/hints.h"
#include "cli/output/format.h"
#include "cli/output/message.h"

/* Bounds on the hints, so that they neither slow nor flood the output of a large sweep. */
#define MOST_HINT_CHECKS 20
#define MOST_HINTS 3

TaskLogs *task_logs_new(uint64_t id) {
    TaskLogs *task = xnew(TaskLogs);
    for (size_t i = 0; i < MOST_STREAMS; i++)
        task->of[i] = LOG_OF(id);
    return task;
}

void task_logs_free(TaskLogs *task) {
    for (size_t i = 0; task && i < MOST_STREAMS; i++)
        log_clear(&task->of[i]);
    free(task);
}

static size_t count_streams(const Logs *logs) {
    return logs->streams[1] ? 2 : 1;
}

/* With -o and without --error, both streams go to one file, which is printed once. */
static size_t count_files(const Logs *logs, const TaskLogs *task) {
    return log_is_same_file(&task->of[0], &task->of[1]) ? 1 : count_streams(logs);
}

int logs_open(const Logs *logs, TaskLogs *task, int64_t attempt) {
    int r = 0;
    for (size_t i = 0; i < count_streams(logs) && r >= 0; i++) {
        r = log_open(&task->of[i], logs->invocation->client, logs->streams[i], attempt);
        attempt = task->of[i].attempt;
    }
    return r;
}

int logs_open_at_tail(const Logs *logs, TaskLogs *task) {
    int r = logs_open(logs, task, logs->attempt);
    for (size_t i = 0; i < count_streams(logs) && r >= 0 && logs->tail >= 0; i++)
        log_seek_tail(&task->of[i], (uint64_t)logs->tail, INT64_MAX);
    return r;
}

/* A log that is not mixed with others is printed byte for byte. Only the lines that --tail finds
 * are printed line by line, which collapses their progress bars. */
static int print_stream(Log *log, LinePrinter *printer, bool has_tail, bool last) {
    if (printer->mixes)
        return log_print_lines(log, printer, last);
    if (!has_tail || log->n_recent > 0)
        return log_print_bytes(log, printer->out);
    int r = log_print_lines(log, printer, true);
    printer->open_line = NULL;
    return r;
}

static void report_problem(Logs *logs, const Log *log, int r, bool last) {
    if (last && log->replaced) {
        message("the output of attempt %" PRId64 " of task %" PRIu64 " was replaced: "
                "a later attempt wrote over %s\nwithout -o, each attempt keeps its own log",
                log->attempt, log->id, log->path);
        if (logs->attempt > 0 || !logs->follows)
            logs->code = logs->code ?: EXIT_TASK_FAILED;
    } else if (last && log->foreground && logs->printer.id_width == 0)
        message("task %" PRIu64 " has no log: its output went to 'cgsched run'", log->id);
    else if (last && log->path_error == ESPIPE)
        message("task %" PRIu64 " wrote to %s, which keeps nothing", log->id, log->path);
    else if (r < 0 || (last && log->path_error != 0 && log->state >= STATE_RUNNING)) {
        message("cannot read %s of task %" PRIu64 ": %s", log->path ?: "the log", log->id,
                strerror(r < 0 ? -r : log->path_error));
        logs->code = EXIT_BROKEN;
    } else if (last && log->appended && logs->attempt > 0)
        message("this is all of %s, to which every attempt of task %" PRIu64 " appends\n"
                "with %%r in its name, each attempt has a file of its own",
                log->path ?: "the file", log->id);
}

static void print_stream_as_json(Logs *logs, Log *log) {
    int r = 0;
    if (log->replaced)
        fputs("null", stdout);
    else {
        LinePrinter printer = {.out = json_string_open()};
        r = print_stream(log, &printer, logs->tail >= 0, true);
        fclose(printer.out);
    }
    report_problem(logs, log, r, true);
}

static void print_as_json(Logs *logs, TaskLogs *task) {
    json_stream_open_object(&logs->json, json_pack("{s:I,s:I}", "id", (json_int_t)task->of[0].id,
                                                   "attempt", (json_int_t)task->of[0].attempt));
    for (size_t i = 0; i < count_streams(logs); i++) {
        json_stream_key(logs->streams[i]);
        if (i < count_files(logs, task))
            print_stream_as_json(logs, &task->of[i]);
        else
            fputs("\"\"", stdout);
    }
    json_stream_close_object();
}

void logs_print(Logs *logs, TaskLogs *task, bool last) {
    if (logs->invocation->json) {
        print_as_json(logs, task);
        return;
    }
    for (size_t i = 0; i < count_files(logs, task); i++) {
        int r = print_stream(&task->of[i], &logs->printer, logs->tail >= 0, last);
        report_problem(logs, &task->of[i], r, last);
    }
}

void logs_hint(Logs *logs, const TaskLogs *task, State state) {
    const Log *log = &task->of[0];
    bool is_silent = log->offset == 0 && !log->foreground && log->path_error == 0;
    if (logs->invocation->json || logs->attempt > 0 || !streq(logs->streams[0], "stdout") ||
        !(is_silent || (logs->follows && state == STATE_FAILED)))
        return;

    /* Only one task of a sweep gets the hint that it has printed nothing. */
    bool has_room = logs->hints < (state == STATE_FAILED ? MOST_HINTS : 1);
    if (has_room && logs->hint_checks++ < MOST_HINT_CHECKS &&
        hint_about_logs(logs->invocation->client, log->id, count_streams(logs) > 1))
        logs->hints++;
    else if (state == STATE_FAILED)
        ids_add(&logs->failed, log->id);
}
