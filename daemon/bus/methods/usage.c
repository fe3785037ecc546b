/* Usage: what each user, group or queue reserved and used in a period. Like tasks' records, which
 * hold the same facts, it is open to every user. */

#include "base/text.h"
#include "daemon/bus/methods/methods.h"
#include "daemon/core/accounting.h"

/* Measuring an attempt reads files on the loop. */
#define MEASURED_PER_TURN 128
#define USEC_PER_HOUR 3600e6
#define KIB_SECONDS_PER_GIB_HOUR (3600.0 * (1 << 20))
#define MSEC_PER_SEC 1000.0

static const char *const by_names[] = {
    [USAGE_BY_USER] = "user", [USAGE_BY_GROUP] = "group", [USAGE_BY_QUEUE] = "queue", NULL};

typedef struct Report {
    UsageQuery query;
    VECTOR(TaskId) unmeasured;
} Report;

static void clear_report(Call *call) {
    Report *report = call->state;
    charges_clear(&report->query.sums);
    VECTOR_CLEAR(&report->unmeasured);
}

static void describe_sum(const Charge *sum, UsageBy by, Dict *out) {
    const uint64_t *figures = sum->figures;
    if (by == USAGE_BY_USER)
        dict_add_uint(out, "uid", sum->account.uid);
    else if (by == USAGE_BY_GROUP)
        dict_add_uint(out, "gid", sum->account.gid);
    else
        dict_add_text(out, "queue", sum->account.queue);

    dict_add_uint(out, "tasks", figures[FIGURE_TASKS]);
    dict_add_uint(out, "attempts", figures[FIGURE_ATTEMPTS]);
    dict_add_double(out, "cpu_hours", (double)figures[FIGURE_CPU] / USEC_PER_HOUR);
    dict_add_double(out, "gpu_hours", (double)figures[FIGURE_GPU] / USEC_PER_HOUR);
    dict_add_double(out, "memory_gib_hours",
                    (double)figures[FIGURE_MEMORY] / KIB_SECONDS_PER_GIB_HOUR);
    dict_add_double(out, "cpu_hours_used", (double)figures[FIGURE_CPU_USED] / USEC_PER_HOUR);
    if (figures[FIGURE_GPU_USED] > 0)
        dict_add_double(out, "gpu_hours_used", (double)figures[FIGURE_GPU_USED] / USEC_PER_HOUR);
    if (figures[FIGURE_MEMORY_USED] > 0)
        dict_add_double(out, "memory_gib_hours_used",
                        (double)figures[FIGURE_MEMORY_USED] / KIB_SECONDS_PER_GIB_HOUR);
    if (figures[FIGURE_WAITS] == 0)
        return;
    dict_add_double(out, "mean_wait_seconds",
                    (double)figures[FIGURE_WAITED] / (double)figures[FIGURE_WAITS] / MSEC_PER_SEC);
    dict_add_double(out, "longest_wait_seconds",
                    (double)figures[FIGURE_LONGEST_WAIT] / MSEC_PER_SEC);
}

static int reply(Call *call) {
    const UsageQuery *query = &((Report *)call->state)->query;
    for (size_t i = 0; i < query->sums.all.n; i++) {
        _cleanup_dict_ Dict row = {0};
        describe_sum(query->sums.all.items[i], query->by, &row);
        dict_push(&call->items, &row);
    }

    usec_t since = query->begin * BUCKET_USEC;
    usec_t until = MIN(query->end * BUCKET_USEC, MAX(query->now, since));
    dict_add_text(&call->reply, "by", by_names[query->by]);
    dict_add_double(&call->reply, "since", usec_to_seconds(since));
    dict_add_double(&call->reply, "until", usec_to_seconds(until));
    dict_add_array(&call->reply, "rows", &call->items);
    return CALL_DONE;
}

static void measure(Call *call, TaskId id) {
    const Task *task = core_find(call->core, id);
    if (!task || !task->attempt)
        return;
    Inspection inspection = {0};
    runner_inspect(call->server->with.runner, task->attempt, true, &inspection);
    dict_clear(&inspection.detail);
    accounting_note_measured(task->attempt, &inspection.usage);
}

static int measure_then_sum(Call *call) {
    Report *report = call->state;
    for (unsigned n = 0; n < MEASURED_PER_TURN && report->unmeasured.n > 0; n++)
        measure(call, report->unmeasured.items[--report->unmeasured.n]);
    return report->unmeasured.n > 0 ? call_yield(call, measure_then_sum)
                                    : call_sum_usage(call, &report->query, reply);
}

int method_usage(Call *call) {
    const Dict *request = &call->request;
    const char *by_name = dict_get_string(request, "by") ?: "user";
    int by = text_index(by_names, by_name);
    if (by < 0)
        return error_set(&call->error, ERROR_INVALID,
                         "usage cannot be summed by '%s': use user, group or queue", by_name);
    usec_t since = dict_get_uint(request, "since", 0);
    usec_t until = dict_get_uint(request, "until", BUCKET_MAX * BUCKET_USEC);
    if (since > until)
        return error_set(&call->error, ERROR_INVALID,
                         "'since' is later than 'until', so the period is empty");

    Report *report = call_new_state(call, sizeof(Report), clear_report);
    report->query = (UsageQuery){
        .begin = since / BUCKET_USEC,
        .end = until / BUCKET_USEC + (until % BUCKET_USEC > 0),
        .by = by,
        .uid = dict_get_int(request, "owner", -1),
        .queue = dict_get_string(request, "queue"),
    };
    LIST_FOREACH (attempt, &call->core->attempts, Attempt, link)
        if (attempt->running && attempt->executor_kind == EXECUTOR_LOCAL)
            VECTOR_PUSH(&report->unmeasured, attempt->id);
    return measure_then_sum(call);
}
