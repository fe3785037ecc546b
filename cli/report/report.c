/* Reads the selected tasks in one pass. It keeps a few numbers for each task, and a bar of the
 * timeline for each attempt. */
#include "cli/report/report.h"

#include <math.h>

#include "cli/output/excerpt.h"
#include "cli/output/prerequisites.h"

#define MOST_RUNS 100000 /* more would not load in a browser */
#define TITLE_COLUMNS 120

json_t *json_take_text(char *text) {
    json_t *value = json_from_text(text);
    free(text);
    return value;
}

static size_t lowest_bit(size_t number) {
    return number & -number;
}

/* The entry from `first` to `last` with the longest chain, or `best` if that is longer. The entries
 * form a Fenwick tree: each one's `longest` is the answer for the lowest_bit() entries that end
 * with it. So a sweep that depends on a sweep does not cost the product of their sizes. */
static size_t longest_chain(const Report *report, size_t first, size_t last, size_t best) {
    while (last >= first) {
        bool whole = last - lowest_bit(last) + 1 >= first;
        size_t found = whole ? entry_at(report, last)->longest : last;
        if (!best || entry_at(report, found)->chain > entry_at(report, best)->chain)
            best = found;
        last -= whole ? lowest_bit(last) : 1;
    }
    return best;
}

/* How many entries have a lower id. */
static size_t count_below(const Report *report, TaskId id) {
    size_t low = 0;
    for (size_t n = report->entries.n; n > 0;) {
        bool is_below = report->entries.items[low + n / 2].id < id;
        low += is_below ? n / 2 + 1 : 0;
        n = is_below ? n - n / 2 - 1 : n / 2;
    }
    return low;
}

/* Like longest_chain(), among the entries that had ended by `moment`. Not all prerequisites have:
 * an --after-fail task starts at the first failure, and a prerequisite may have been retried
 * since. */
static size_t longest_chain_by(const Report *report, IdRange ids, double moment, size_t best) {
    size_t first = count_below(report, ids.first) + 1, last = count_below(report, ids.last + 1);
    size_t found = longest_chain(report, first, last, best);
    if (found == best || entry_at(report, found)->ended <= moment)
        return found;
    for (size_t number = first; number <= last; number++)
        if (entry_at(report, number)->ended <= moment)
            best = longest_chain(report, number, number, best);
    return best;
}

static size_t longest_prerequisite(const Report *report, const Prerequisites *prerequisites,
                                   double moment) {
    size_t best = 0;
    for (PrerequisiteKind kind = 0; kind < PREREQUISITE_KIND_COUNT; kind++)
        for (size_t i = 0; i < prerequisites->of[kind].n; i++)
            best = longest_chain_by(report, prerequisites->of[kind].ranges[i], moment, best);
    return best;
}

/* The entry that a started task waited for. The tasks of a sweep share one search. */
static size_t awaited_entry(Report *report, const Prerequisites *prerequisites, double started) {
    if (!TAKE(report->knows_longest, true))
        report->longest = longest_prerequisite(report, prerequisites, INFINITY);
    if (!report->longest || entry_at(report, report->longest)->ended <= started)
        return report->longest;
    return longest_prerequisite(report, prerequisites, started);
}

static void link_chain(Report *report, const cgsched_record *task,
                       const Prerequisites *prerequisites, Entry *entry) {
    int64_t cause = cgsched_record_int(task, "cause", 0);
    if (entry->started > 0)
        entry->previous = awaited_entry(report, prerequisites, entry->started);
    else if (cause > 0)
        entry->previous =
            longest_chain_by(report, (IdRange){(TaskId)cause, (TaskId)cause}, entry->ended, 0);
    entry->chain = entry_duration(entry);
    if (entry->previous)
        entry->chain += entry_at(report, entry->previous)->chain;
}

static void add_entry(Report *report, const cgsched_record *task,
                      const Prerequisites *prerequisites) {
    const cgsched_record *limits = cgsched_record_child(task, "limits");
    size_t number = report->entries.n + 1;
    Entry entry = {
        .id = task_id(task),
        .batch = (TaskId)cgsched_record_int(task, "batch", 0),
        .state = task_state(task),
        .reason = task_reason(task),
        .status = cgsched_record_int(task, "signal", cgsched_record_int(task, "exit_code", 0)),
        .submitted = cgsched_record_double(task, "submitted_at", 0),
        .started = cgsched_record_double(task, "started_at", 0),
        .ended = cgsched_record_double(task, "ended_at", report->now),
        .cpus = cgsched_record_flag(limits, "cpus_capped")
                    ? cgsched_record_double(limits, "cpus", 0)
                    : 0,
        .memory = cgsched_record_double(limits, "memory", 0),
        .time = cgsched_record_double(limits, "time", 0),
        .cpu_seconds = cgsched_record_double(task, "cpu_seconds", 0),
        .peak_memory = cgsched_record_double(task, "needed_memory",
                                             cgsched_record_double(task, "peak_memory", 0)),
        .longest = number,
    };
    link_chain(report, task, prerequisites, &entry);
    VECTOR_PUSH(&report->entries, entry);
    report->entries.items[number - 1].longest =
        longest_chain(report, number - lowest_bit(number) + 1, number - 1, number);
}

static void copy_key(json_t *object, const char *name, const cgsched_record *from,
                     const char *key) {
    if (cgsched_record_type(from, key) != CGSCHED_ABSENT)
        must(json_object_set_new(object, name, json_from_key(from, key)));
}

/* `attempt` is the task itself, or one from its history. */
static void add_run(Report *report, const cgsched_record *task, const cgsched_record *attempt) {
    static const char *const keys[] = {"attempt",       "started_at",      "ended_at",
                                       "reason",        "cpu_seconds",     "peak_memory",
                                       "needed_memory", "read_bytes",      "written_bytes",
                                       "gpu_seconds",   "gpu_peak_memory", "gpu_memory_limit"};
    static const char *const limits[] = {"cpus", "memory", "gpus"};
    if (cgsched_record_type(attempt, "started_at") == CGSCHED_ABSENT ||
        ++report->n_runs > MOST_RUNS)
        return;

    json_t *run = json_pack("{s:I,s:o,s:s}", "id", (json_int_t)task_id(task), "title",
                            json_take_text(title_excerpt(task, TITLE_COLUMNS)), "state",
                            attempt == task ? state_names[task_state(task)] : "retried");
    for (size_t i = 0; i < ELEMENTSOF(keys); i++)
        copy_key(run, keys[i], attempt, keys[i]);
    for (size_t i = 0; i < ELEMENTSOF(limits); i++)
        copy_key(run, limits[i], cgsched_record_child(task, "limits"), limits[i]);
    must(json_array_append_new(report->runs, run));
}

static void add_task(const cgsched_record *task, const Prerequisites *prerequisites, bool repeated,
                     void *userdata) {
    Report *report = userdata;
    report->knows_longest &= repeated;
    const cgsched_record *earlier;
    for (size_t i = 0; (earlier = cgsched_record_at(task, "history", i)); i++)
        add_run(report, task, earlier);
    add_run(report, task, task);

    if (task_state(task) == STATE_FAILED || task_elapsed(task) >= 0)
        add_entry(report, task, prerequisites);
}

static json_t *summarize(const Report *report, const cgsched_record *counted) {
    json_t *counts = json_object();
    double cpu_seconds = 0, run_seconds = 0;
    for (State state = 0; state < STATE_COUNT; state++)
        must(json_object_set_new(counts, state_names[state],
                                 json_integer(cgsched_record_int(counted, state_names[state], 0))));
    for (size_t i = 0; i < report->entries.n; i++) {
        cpu_seconds += report->entries.items[i].cpu_seconds;
        run_seconds += entry_duration(&report->entries.items[i]);
    }
    return json_pack("{s:f,s:o,s:f,s:f,s:I}", "made_at", report->now, "counts", counts,
                     "cpu_seconds", cpu_seconds, "run_seconds", run_seconds, "omitted_runs",
                     (json_int_t)saturating_sub(report->n_runs, MOST_RUNS));
}

int report_gather(cgsched_client *client, const cgsched_options *selection, json_t **ret) {
    static char *const fields[] = {"id",
                                   "batch",
                                   "state",
                                   "reason",
                                   "exit_code",
                                   "signal",
                                   "name",
                                   "argv",
                                   "kind",
                                   "actor",
                                   "attempt",
                                   "submitted_at",
                                   "started_at",
                                   "ended_at",
                                   "cpu_seconds",
                                   "peak_memory",
                                   "limits",
                                   "history",
                                   "cause",
                                   "needed_memory",
                                   "read_bytes",
                                   "written_bytes",
                                   "gpu_seconds",
                                   "gpu_peak_memory",
                                   "gpu_memory_limit",
                                   NULL};
    _cleanup_options_ cgsched_options *request = xoptions(selection);
    _cleanup_record_ cgsched_record *pool = NULL, *counts = NULL;
    Report report = {
        .client = client, .now = usec_to_seconds(clock_now(CLOCK_REALTIME)), .runs = json_array()};
    cgsched_options_set_strings(request, "fields", fields);
    /* Queued tasks are only counted, not listed, as there may be very many. */
    if (!cgsched_options_has(request, "state"))
        cgsched_options_set(request, "state", "running,paused,cancelling,done,failed,cancelled");

    int r = cgsched_resources(client, &pool);
    if (r >= 0)
        r = cgsched_count(client, selection, &counts);
    if (r >= 0 && (r = list_with_prerequisites(client, request, add_task, &report)) >= 0 &&
        (r = report_add_series(&report)) >= 0) {
        *ret = summarize(&report, counts);
        must(json_object_set_new(*ret, "results", report_results(client, selection)));
        must(json_object_update_new(*ret, json_pack("{s:o,s:o,s:o,s:o,s:O}", "pool",
                                                    json_from_record(pool), "critical_path",
                                                    report_critical_path(&report), "failures",
                                                    report_failures(&report), "sizing",
                                                    report_sizing(&report), "runs", report.runs)));
    }
    json_decref(report.runs);
    free(report.entries.items);
    return r;
}
