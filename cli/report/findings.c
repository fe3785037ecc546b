/* The report's findings: the critical path, the failures, and requests against real use. Each is
 * {total, rows}, with only the MOST_ROWS most important rows. */
#include "cli/logs/print.h"
#include "cli/output/excerpt.h"
#include "cli/output/explain.h"
#include "cli/report/report.h"

#define MOST_ROWS 50
#define MOST_RANGES 8
#define TEXT_COLUMNS 200
#define STDERR_LINES 8
#define STDERR_BYTES 2048

/* Entries of one submit that share a row. */
typedef struct Group {
    const Entry *first;
    Ids ids;
    double weight;                      /* how important it is; only the highest are shown */
    double cpus, peak_memory, duration; /* the most that one of them used */
} Group;

typedef VECTOR(Group) Groups;

static json_t *finding(size_t total, json_t *rows) {
    return json_pack("{s:I,s:o}", "total", (json_int_t)total, "rows", rows);
}

/* A task's full record; NULL if it has been cleaned since. */
static cgsched_record *look_up(const Report *report, TaskId id) {
    cgsched_record *task = NULL;
    cgsched_get(report->client, id, &task);
    return task;
}

static int compare_by_weight(const void *a, const void *b) {
    const Group *x = a, *y = b;
    return CMP(y->weight, x->weight) ?: CMP(x->first->id, y->first->id);
}

static int compare_by_id(const void *a, const void *b) {
    return CMP(((const Group *)a)->first->id, ((const Group *)b)->first->id);
}

/* A group of several tasks is titled by its submit, in which the placeholders are still there. */
static char *group_title(const Report *report, const Group *group, const cgsched_record *first) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    _cleanup_record_ cgsched_record *overview = NULL;
    options_add_ids(request, "ids", &group->ids);
    if (ids_count(&group->ids) > 1)
        cgsched_overview(report->client, request, &overview);
    return title_excerpt(cgsched_record_at(overview, "batches", 0) ?: first, TEXT_COLUMNS);
}

typedef json_t *Describer(const Report *report, const Group *group, const cgsched_record *first);

/* Frees the groups. */
static json_t *describe_groups(const Report *report, Groups *groups, bool in_id_order,
                               Describer *describe) {
    size_t total = groups->n, shown = MIN(total, MOST_ROWS);
    if (total > 0)
        qsort(groups->items, total, sizeof(Group), compare_by_weight);
    if (total > 0 && in_id_order)
        qsort(groups->items, shown, sizeof(Group), compare_by_id);

    json_t *rows = json_array();
    for (size_t i = 0; i < shown; i++) {
        const Group *group = &groups->items[i];
        _cleanup_record_ cgsched_record *first = look_up(report, group->first->id);
        _cleanup_buffer_ Buffer ids = {0};
        ids_format(&group->ids, MOST_RANGES, &ids);
        json_t *row =
            json_pack("{s:s,s:I,s:o}", "ids", ids.data, "count", (json_int_t)ids_count(&group->ids),
                      "title", json_take_text(group_title(report, group, first)));
        must(json_object_update_new(row, describe(report, group, first)));
        must(json_array_append_new(rows, row));
    }
    for (size_t i = 0; i < total; i++)
        ids_clear(&groups->items[i].ids);
    VECTOR_CLEAR(groups);
    return finding(total, rows);
}

/* Adds the entry to a group of the same submit that it is `alike` to, or else to a new group. */
static Group *join(Groups *groups, const Entry *entry,
                   bool (*alike)(const Entry *, const Entry *)) {
    Group *group = NULL;
    for (size_t i = groups->n; !group && i-- > 0 && groups->items[i].first->batch == entry->batch;)
        if (alike && alike(groups->items[i].first, entry))
            group = &groups->items[i];
    if (!group) {
        VECTOR_PUSH(groups, (Group){.first = entry});
        group = &groups->items[groups->n - 1];
    }
    ids_add(&group->ids, entry->id);
    return group;
}

static json_t *describe_step(const Report *report, const Group *group,
                             _unused_ const cgsched_record *first) {
    const Entry *entry = group->first;
    double ready = entry->submitted;
    if (entry->previous)
        ready = MAX(ready, entry_at(report, entry->previous)->ended);
    return json_pack("{s:s,s:f,s:f}", "state", state_names[entry->state], "seconds",
                     entry_duration(entry), "waited", MAX(entry->started - ready, 0));
}

json_t *report_critical_path(const Report *report) {
    size_t end = 0;
    for (size_t number = 1; number <= report->entries.n; number++)
        if (entry_at(report, number)->chain > (end ? entry_at(report, end)->chain : 0))
            end = number;

    Groups steps = {0};
    json_t *ids = json_array();
    for (size_t number = end; number; number = entry_at(report, number)->previous) {
        const Entry *entry = entry_at(report, number);
        join(&steps, entry, NULL)->weight = entry_duration(entry);
    }
    for (size_t i = steps.n; i-- > 0;)
        must(json_array_append_new(ids, json_integer((json_int_t)steps.items[i].first->id)));

    json_t *path = describe_groups(report, &steps, true, describe_step);
    must(json_object_update_new(path, json_pack("{s:o,s:f}", "ids", ids, "seconds",
                                                end ? entry_at(report, end)->chain : 0)));
    return path;
}

static json_t *stderr_tail(cgsched_client *client, TaskId id) {
    _cleanup_(log_clear) Log log = LOG_OF(id);
    _cleanup_buffer_ Buffer tail = {0};
    json_t *lines = json_array();
    if (log_open(&log, client, "stderr", 0) >= 0)
        log_append_tail(&log, STDERR_LINES, STDERR_BYTES, &tail);
    if (tail.size == 0)
        return lines;
    for (char *line = tail.data; line < tail.data + tail.size; line += strlen(line) + 1) {
        *strchrnul(line, '\n') = '\0';
        must(json_array_append_new(lines, json_take_text(text_excerpt(line, TEXT_COLUMNS))));
    }
    return lines;
}

static json_t *describe_failure(const Report *report, const Group *group,
                                const cgsched_record *first) {
    _cleanup_buffer_ Buffer next = {0};
    _cleanup_free_ char *why = xstrdup(cgsched_record_string(first, "message") ?: "");
    *strchrnul(why, '\n') = '\0';
    explain_next_step(first, &next);
    return json_pack("{s:s,s:o,s:s,s:o}", "reason", reason_names[group->first->reason], "message",
                     json_take_text(text_excerpt(why, TEXT_COLUMNS)), "next", buffer_string(&next),
                     "stderr", stderr_tail(report->client, group->first->id));
}

static bool failed_alike(const Entry *a, const Entry *b) {
    return a->reason == b->reason && a->status == b->status;
}

json_t *report_failures(const Report *report) {
    Groups groups = {0};
    for (size_t i = 0; i < report->entries.n; i++) {
        const Entry *entry = &report->entries.items[i];
        /* A task that failed only because a prerequisite did adds no weight, so causes are listed
         * first. */
        if (entry->state == STATE_FAILED)
            join(&groups, entry, failed_alike)->weight += entry->reason != REASON_DEPENDENCY;
    }
    return describe_groups(report, &groups, false, describe_failure);
}

/* Null where nothing was asked for. */
static json_t *comparison(double asked, double used, const char *asked_text, const char *verb,
                          const char *used_text) {
    if (asked <= 0)
        return json_null();
    return json_pack("{s:f,s:f,s:o}", "asked", asked, "used", used, "text",
                     json_take_text(xasprintf("asked for %s, %s%s", asked_text, verb, used_text)));
}

static json_t *describe_sizing(_unused_ const Report *report, const Group *group,
                               _unused_ const cgsched_record *first) {
    const Entry *entry = group->first;
    bool has_peak = group->peak_memory > 0;
    _cleanup_free_ char *cpus = xasprintf("%.2f", group->cpus);
    json_t *of_memory =
        comparison(entry->memory, group->peak_memory, format_size((uint64_t)entry->memory).text,
                   has_peak ? "peaked at " : "no peak was measured",
                   has_peak ? format_size((uint64_t)group->peak_memory).text : "");
    json_t *of_cpus =
        comparison(entry->cpus, group->cpus,
                   format_milli((uint64_t)(entry->cpus * MILLI + 0.5)).text, "used ", cpus);
    json_t *of_time = comparison(entry->time, group->duration, format_seconds(entry->time).text,
                                 "took ", format_seconds(group->duration).text);
    return json_pack("{s:o,s:o,s:o}", "memory", of_memory, "cpus", of_cpus, "time", of_time);
}

static bool asked_alike(const Entry *a, const Entry *b) {
    return a->cpus == b->cpus && a->memory == b->memory && a->time == b->time;
}

json_t *report_sizing(const Report *report) {
    static const double bytes_like_a_cpu = 4.0 * (1 << 30);
    Groups groups = {0};
    for (size_t i = 0; i < report->entries.n; i++) {
        const Entry *entry = &report->entries.items[i];
        double duration = entry_duration(entry);
        if (duration <= 0 || asked_alike(entry, &(Entry){0}))
            continue;
        Group *group = join(&groups, entry, asked_alike);
        group->cpus = MAX(group->cpus, entry->cpu_seconds / duration);
        group->peak_memory = MAX(group->peak_memory, entry->peak_memory);
        group->duration = MAX(group->duration, duration);
        /* The weight is what it reserved and did not use, in CPU seconds; 4 GiB count as one
         * CPU. */
        group->weight += MAX(entry->cpus * duration - entry->cpu_seconds, 0) +
                         MAX(entry->memory - entry->peak_memory, 0) / bytes_like_a_cpu * duration;
    }
    return describe_groups(report, &groups, false, describe_sizing);
}
