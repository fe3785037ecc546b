#include "daemon/query/record.h"

#include <stdio.h>

#include "base/text.h"
#include "daemon/core/deadlock.h"
#include "daemon/core/declared-files.h"
#include "daemon/core/expansion.h"
#include "daemon/core/gpu-growth.h"
#include "daemon/core/graph.h"
#include "daemon/core/growth.h"
#include "daemon/core/recurrence.h"
#include "daemon/core/task.h"
#include "daemon/exec/enforcement.h"
#include "daemon/files/data.h"
#include "daemon/model/series.h"
#include "daemon/query/expected-start.h"
#include "daemon/query/explain.h"
#include "protocol/placeholder.h"
#include "protocol/stamp.h"
#include "protocol/warning-signal.h"

/* A million prerequisites would not fit in a page of records. */
#define MOST_RANGES 10000

typedef struct View {
    Core *core;
    const Task *task;
    const Batch *batch;
    const Spec *spec; /* for a task that has ended, the one that it ran with */
    bool estimates;
    const Caller *reader;
    Inspection live; /* zeroed if it has no attempt */
} View;

static void add_expanded(const View *view, const char *key, DictType type, Dict *out) {
    _cleanup_buffer_ Buffer text = {0};
    if (task_expand(view->task, key, &text))
        dict_add(out, &(DictEntry){type, key, text.data, text.size});
}

static void add_time(Dict *out, const char *key, usec_t time) {
    if (time > 0)
        dict_add_double(out, key, usec_to_seconds(time));
}

static void add_positive(Dict *out, const char *key, uint64_t value) {
    if (value > 0)
        dict_add_uint(out, key, value);
}

static void describe_identity(const View *view, Dict *out) {
    const Spec *spec = view->task->spec; /* labels can change after the end */
    dict_add_uint(out, "id", task_id(view->task));
    add_expanded(view, "name", DICT_TEXT, out);
    dict_add_text(out, "queue", spec_queue_name(spec));
    dict_add_text(out, "group", spec->group);
    add_positive(out, "parent", view->batch->parent);
    dict_add_uint(out, "uid", view->batch->owner->uid);
    dict_add_uint(out, "batch", view->batch->first);
    if (spec->tag.size > 0)
        dict_add_list(out, "tags", spec->tag);
    if (view->batch->sweep.n_rows == 0)
        return;
    dict_add_uint(out, "index", sweep_index(&view->batch->sweep, task_row(view->task)));
    dict_add_uint(out, "batch_size", view->batch->n_tasks);
    add_positive(out, "max_running", spec->max_running ?: view->batch->sweep.max_running);
}

static void describe_array(const View *view, Dict *out) {
    dict_add_text(out, "array", dict_get_string(&view->batch->record, "array"));
}

/* A task that waits to run again is on its next attempt already. */
static void describe_state(const View *view, Dict *out) {
    const Task *task = view->task;
    const Outcome *outcome = &task->outcome;
    bool ended = task_has_ended(task);

    dict_add_uint(out, "attempt",
                  ended || task->attempt ? MAX(task->n_attempts, 1) : task->n_attempts + 1);
    dict_add_text(out, "state", state_names[task->state]);
    add_time(out, "submitted_at", view->batch->submitted_at);
    add_time(out, "begin", view->spec->begin);
    if (task->attempt && task->attempt->running)
        add_time(out, "started_at", task->attempt->started.realtime);
    if (!ended)
        return;

    dict_add_text(out, "reason", reason_names[outcome->reason]);
    if (outcome->exit_code >= 0)
        dict_add_int(out, "exit_code", outcome->exit_code);
    add_positive(out, "signal", outcome->signal);
    add_positive(out, "cause", task->cause);
    add_time(out, "started_at", outcome->started_at);
    add_time(out, "ended_at", outcome->ended_at);
}

static void describe_message(const View *view, Dict *out) {
    _cleanup_buffer_ Buffer message = {0};
    const char *live = dict_get_string(&view->live.detail, "message");
    if (!live && !(view->estimates && deadlock_explain(view->core, view->task, &message)))
        core_explain_to(view->core, view->task, view->reader, &message);
    dict_add_text(out, "message", live ? live : message.data);
}

static void describe_command(const View *view, Dict *out) {
    const Sweep *sweep = &view->batch->sweep;
    _cleanup_buffer_ Buffer argv = {0};
    sweep_command(sweep, task_row(view->task), &view->spec->options, SWEEP_SHELL_SHOWN, &argv);
    dict_add_list(out, "argv", string_list_of(&argv));
    add_expanded(view, "cwd", DICT_BYTES, out);
    add_expanded(view, "output", DICT_BYTES, out);
    add_expanded(view, "key", DICT_TEXT, out);
    add_expanded(view, "error", DICT_BYTES, out);
    _cleanup_buffer_ Buffer input = {0};
    if (task_expand(view->task, "stdin-file", &input))
        dict_add_string(out, "stdin", buffer_string(&input));
    if (view->spec->unbuffered)
        dict_add_bool(out, "unbuffered", true);
    if (view->spec->tmp)
        dict_add_bool(out, "tmp", true);
}

static void add_paths(const View *view, const char *key, StringList patterns, Dict *out) {
    _cleanup_buffer_ Buffer paths = {0};
    if (patterns.size == 0)
        return;
    row_expand_paths(&view->batch->sweep, task_row(view->task), view->spec, patterns, &paths);
    dict_add_list(out, key, string_list_of(&paths));
}

static void describe_files(const View *view, Dict *out) {
    add_paths(view, "reads", view->spec->reads, out);
    add_paths(view, "writes", view->spec->writes, out);
}

static void describe_recurrence(const View *view, Dict *out) {
    add_time(out, "every", view->spec->every);
    if (view->batch->recurs && view->task->state == STATE_WAITING)
        add_time(out, "next_run_at",
                 list_is_linked(&view->task->link) ? view->spec->not_before
                                                   : recurrence_next(view->core, view->task));
}

static bool has_column(const Sweep *sweep, const char *name) {
    for (size_t i = 0; sweep->n_nameless < sweep->columns.n && i < sweep->columns.n; i++)
        if (streq(sweep->columns.items[i], name))
            return true;
    return false;
}

/* A column without a name is called "value", or by its position; in braces if that is taken. */
static void describe_parameters(const View *view, Dict *out) {
    const Sweep *sweep = &view->batch->sweep;
    if (sweep->rows.n == 0 || sweep->commands || spec_is_call(view->spec))
        return;

    _cleanup_dict_ Dict parameters = {0};
    _cleanup_sweep_row_ SweepRow row = {.sweep = sweep, .number = task_row(view->task)};
    _cleanup_buffer_ Buffer key = {0}, value = {0};
    for (size_t i = 0, position = 0; i < sweep->columns.n; i++) {
        const char *name = sweep->columns.items[i];
        buffer_truncate(&key, 0);
        if (*name)
            text_append_utf8(&key, name, strnlen(name, UINT8_MAX / 4));
        else if (sweep->n_nameless > 1)
            buffer_printf(&key, "%zu", ++position);
        else
            buffer_puts(&key, "value");
        if (!*name && has_column(sweep, buffer_string(&key))) {
            buffer_truncate(&key, 0);
            buffer_printf(&key, position > 0 ? "{%zu}" : "{}", position);
        }

        const Placeholder column = {.kind = PLACEHOLDER_COLUMN, .number = (int)i};
        buffer_truncate(&value, 0);
        for (size_t j = 0; j < placeholder_count(&row, column); j++) {
            buffer_puts(&value, j > 0 ? " " : "");
            buffer_puts(&value, placeholder_value(&row, column, j));
        }
        dict_add_text(&parameters, buffer_string(&key), buffer_string(&value));
    }
    dict_add_dict(out, "parameters", &parameters);
}

static void describe_kind(const View *view, Dict *out) {
    const Task *task = view->task;
    const ExecutorTraits *traits = &executor_traits[task->spec->need.executor_kind];

    dict_add_text(out, "kind",
                  view->batch->is_pool       ? view->spec->in_pool ? "pool" : "worker"
                  : spec_is_call(view->spec) ? "call"
                                             : traits->kind);
    dict_add_text(out, "on", traits->on);
    dict_add_int(out, "priority", view->spec->priority);
    dict_add_bool(out, "pure", view->batch->pure);
    dict_add_bool(out, "kept", task->kept);
    dict_add_text(out, "actor", view->spec->actor);

    const Task *worker = view->batch->is_pool                      ? task
                         : task->attempt && task->attempt->partner ? task->attempt->partner->task
                                                                   : NULL;
    if (view->spec->no_sync)
        dict_add_bool(out, "no_sync", true);
    if (worker && worker != task)
        dict_add_uint(out, "worker_id", task_id(worker));
    if (worker)
        dict_add_int(out, "worker", worker - task_batch(worker)->tasks);
    else if (view->spec->worker >= 0)
        dict_add_int(out, "worker", view->spec->worker);
}

static void describe_warning(const Spec *spec, Dict *out) {
    _cleanup_dict_ Dict warning = {0};
    dict_add_int(&warning, "signal", warning_signal(spec->signal));
    dict_add_double(&warning, "lead", usec_to_seconds(warning_lead(spec->signal)));
    dict_add_text(&warning, "to",
                  signal_target_names[signal_target_from_name(spec->signal_to, SIGNAL_TO_MAIN)]);
    dict_add_dict(out, "warning", &warning);
}

/* A copy from the archive has no queue, and an attempt keeps the mode that it began with. */
static void describe_preemption(const View *view, Dict *out) {
    const Spec *spec = view->spec;
    const Attempt *attempt = view->task->attempt;
    PreemptMode mode = attempt                      ? attempt->preempt_mode
                       : task_has_ended(view->task) ? PREEMPT_NEVER
                                                    : spec_preempt_mode(spec);
    if (mode != PREEMPT_NEVER)
        dict_add_text(out, "preemptible", preempt_mode_names[mode]);
    if (spec->preempt)
        dict_add_bool(out, "preempt", true);
    if (attempt && attempt->is_borrower)
        dict_add_bool(out, "beyond_cap", true);
    if (attempt && attempt->suspended)
        dict_add_bool(out, "suspended", true);
    if (spec->signal != 0)
        describe_warning(spec, out);
}

static void describe_audit(const View *view, Dict *out) {
    const Spec *spec = view->task->spec;
    const Dict audit = dict_get_dict(&spec->options, "audit");
    if (audit.bytes.size > 0)
        dict_add_array(out, "audit", &audit);
    if (spec->locked.size > 0)
        dict_add_list(out, "locked", spec->locked);
}

static void describe_estimate(const View *view, Dict *out) {
    const Estimate estimate =
        view->estimates ? expected_start(view->core, view->task) : (Estimate){0};
    add_time(out, "expected_start", estimate.start);
    add_positive(out, "expected_after", estimate.unbounded);
}

static void describe_limits(const View *view, Dict *out) {
    const Spec *spec = view->spec;
    const Attempt *attempt = view->task->attempt;
    bool here = attempt && executor_traits[attempt->executor_kind].holds_resources;

    _cleanup_dict_ Dict limits = {0};
    dict_add_double(&limits, "cpus", (double)(here ? attempt->cpus : spec->cpus) / MILLI);
    dict_add_bool(&limits, "cpus_capped", here ? attempt->cpus_capped : spec->cpus_capped);
    dict_add_string(&limits, "gpu_model", view->spec->gpu_model);
    spec_describe_limits(spec, &limits);
    dict_add_dict(out, "limits", &limits);
    if (!task_has_ended(view->task)) {
        describe_auto_memory(spec, attempt, out);
        describe_auto_gpu_memory(view->core, spec, attempt, out);
    }
}

/* So that a client does not suggest a retry that would be refused. */
static void describe_maximum(const View *view, Dict *out) {
    const Task *task = view->task;
    if (task->state != STATE_FAILED ||
        !executor_traits[view->spec->need.executor_kind].holds_resources)
        return;
    const Queue *queue = core_find_queue(view->core, spec_queue_name(task->spec));
    if (queue && task->outcome.reason == REASON_TIMEOUT)
        add_time(out, "max_time", queue->max.time);
    else if (queue && task->outcome.reason == REASON_OOM)
        add_positive(out, "max_memory", queue->max.memory);
}

static void describe_usage(const View *view, Dict *out) {
    const Task *task = view->task;
    const Usage *usage = task->attempt ? &view->live.usage : &task->outcome.usage;
    _cleanup_dict_ Dict enforced = {0};
    enforcement_describe(usage->enforced, view->spec, &enforced);
    dict_add_dict(out, "enforced", &enforced);
    if (!(task->attempt ? task->attempt->running : task->outcome.started_at > 0) ||
        !spec_has_files(task->spec))
        return;
    usage_describe(usage, out);
}

static void describe_detail(const View *view, Dict *out) {
    const Attempt *attempt = view->task->attempt;
    /* These name variables, and files that only the owner may be able to find. */
    static const char *const private_keys[] = {"changed", "unrecorded", STAMP_REAL_WRITES, NULL};
    bool is_open = batch_is_open_to(view->batch, view->reader);
    const Dict *sources[] = {&view->live.detail, task_detail(view->task)};
    for (size_t i = 0; i < ELEMENTSOF(sources); i++) {
        DICT_FOREACH (entry, sources[i])
            if (!streq(entry.key, "message") && !streq(entry.key, "series") &&
                !dict_has(out, entry.key) && (is_open || text_index(private_keys, entry.key) < 0))
                dict_add(out, &entry);
    }
    if (!attempt || attempt->gpu_mask == 0)
        return;
    _cleanup_buffer_ Buffer uuids = {0};
    pool_list_gpus(&view->core->machine, attempt->gpu_mask, &uuids);
    dict_add_list(out, "gpus", string_list_of(&uuids));
}

static void describe_series(const View *view, Dict *out) {
    const Dict packed =
        dict_get_dict(view->task->attempt ? &view->live.detail : task_detail(view->task), "series");
    _cleanup_dict_ Dict points = {0};
    series_unpack(&packed, &points);
    if (points.bytes.size > 0)
        dict_add_array(out, "series", &points);
}

static void describe_edges(const View *view, Dict *out) {
    static const struct {
        const char *key;
        unsigned kinds;
    } groups[] = {
        {"after", 1U << EDGE_AFTER | 1U << EDGE_AFTER_EACH},
        {"after_any", 1U << EDGE_AFTER_ANY},
        {"after_fail", 1U << EDGE_AFTER_FAIL},
        {"after_tree", 1U << EDGE_AFTER_TREE},
        {"after_when", 1U << EDGE_WHEN},
        {"inputs", EDGES_INPUT},
    };
    for (size_t i = 0; i < ELEMENTSOF(groups) && view->batch->edges.n > 0; i++) {
        _cleanup_ids_ Ids ids = {0};
        graph_prerequisites(view->task, groups[i].kinds, &ids);
        ids.n = MIN(ids.n, MOST_RANGES);
        if (ids.n > 0)
            dict_add_ids(out, groups[i].key, &ids);
    }
}

static void describe_conditions(const View *view, Dict *out) {
    static const char *const keys[][2] = {{"when", "when"}, {"when-any", "when_any"}};
    for (size_t i = 0; i < ELEMENTSOF(keys); i++)
        if (dict_has(&view->batch->record, keys[i][0]))
            dict_add_list(out, keys[i][1], dict_get_list(&view->batch->record, keys[i][0]));
}

void record_add_result(Dict *dict, const Result *result) {
    char checksum[sizeof(uint64_t) * 2 + 1];
    snprintf(checksum, sizeof(checksum), "%016" PRIx64,
             result ? result->checksum : data_checksum("", 0));
    dict_add_uint(dict, "size", result ? result->size : 0);
    dict_add_text(dict, "checksum", checksum);
}

static void describe_result(const View *view, Dict *out) {
    const Result *result = view->task->state == STATE_FAILED ? NULL : task_result(view->task);
    if (!result)
        return;
    _cleanup_dict_ Dict value = {0};
    record_add_result(&value, result);
    dict_add_bool(&value, "present", !result->gone);
    dict_add_dict(out, "result", &value);
}

typedef enum Look {
    LOOK_NONE,
    LOOK_INSPECT,
    LOOK_MEASURE,
} Look;

/* The last part takes every key that no other has, as executors add their own. */
static const struct {
    void (*describe)(const View *view, Dict *out);
    Look look;
    const char *keys[16];
} parts[] = {
    {describe_identity,
     LOOK_NONE,
     {"id", "name", "queue", "group", "parent", "uid", "batch", "index", "batch_size",
      "max_running", "tags"}},
    {describe_array, LOOK_NONE, {"array"}},
    {describe_state,
     LOOK_NONE,
     {"attempt", "state", "submitted_at", "begin", "started_at", "reason", "exit_code", "signal",
      "cause", "ended_at"}},
    {describe_message, LOOK_INSPECT, {"message"}},
    {describe_command,
     LOOK_NONE,
     {"argv", "cwd", "output", "key", "error", "stdin", "unbuffered", "tmp"}},
    {describe_files, LOOK_NONE, {"reads", "writes"}},
    {describe_recurrence, LOOK_NONE, {"every", "next_run_at"}},
    {describe_parameters, LOOK_NONE, {"parameters"}},
    {describe_kind, LOOK_NONE, {"kind", "on", "priority", "pure", "kept", "actor", "worker"}},
    {describe_preemption,
     LOOK_NONE,
     {"preemptible", "preempt", "beyond_cap", "suspended", "warning"}},
    {describe_audit, LOOK_NONE, {"audit", "locked"}},
    {describe_estimate, LOOK_NONE, {"expected_start", "expected_after"}},
    {describe_limits, LOOK_NONE, {"limits", "auto_memory", "auto_gpu_memory"}},
    {describe_maximum, LOOK_NONE, {"max_time", "max_memory"}},
    {describe_usage,
     LOOK_MEASURE,
     {"enforced", "cpu_seconds", "peak_memory", "needed_memory", "pressure", "memory", "busy_cpus",
      "throttled_seconds", "read_bytes", "written_bytes", "read_rate", "write_rate"}},
    {describe_series, LOOK_MEASURE, {"series"}},
    {describe_edges,
     LOOK_NONE,
     {"after", "after_any", "after_fail", "after_tree", "after_when", "inputs"}},
    {describe_conditions, LOOK_NONE, {"when", "when_any"}},
    {describe_result, LOOK_NONE, {"data", "result"}}, /* List adds "data" */
    {describe_detail, LOOK_INSPECT, {0}},
};

RecordFields record_fields(StringList keys) {
    RecordFields fields = {.keys = keys};
    for (size_t part = 0; keys.size == 0 && part < ELEMENTSOF(parts); part++)
        fields.parts |= (unsigned)(parts[part].describe != describe_series &&
                                   parts[part].describe != describe_array)
                        << part;
    STRING_LIST_FOREACH (key, keys) {
        size_t part = 0;
        while (part < ELEMENTSOF(parts) - 1 && text_index(parts[part].keys, key) < 0)
            part++;
        fields.parts |= 1U << part;
        if (parts[part].describe == describe_usage ||
            startswith(key, "auto_")) /* some come with the executor's detail */
            fields.parts |= 1U << (ELEMENTSOF(parts) - 1);
    }
    return fields;
}

void record_build(Core *core, Runner *runner, const Task *task, const RecordFields *fields,
                  Dict *out) {
    uint32_t former = task->outcome.former_spec;
    View view = {.core = core,
                 .task = task,
                 .batch = task_batch(task),
                 .spec = former > 0 ? task_batch(task)->specs.items[former - 1] : task->spec,
                 .estimates = fields->estimates,
                 .reader = fields->reader};
    Look look = LOOK_NONE;
    for (size_t i = 0; i < ELEMENTSOF(parts); i++)
        if (fields->parts >> i & 1)
            look = MAX(look, parts[i].look);
    if (task->attempt && look != LOOK_NONE)
        runner_inspect(runner, task->attempt, look == LOOK_MEASURE, &view.live);

    _cleanup_dict_ Dict all = {0};
    for (size_t i = 0; i < ELEMENTSOF(parts); i++)
        if (fields->parts >> i & 1)
            parts[i].describe(&view, fields->keys.size > 0 ? &all : out);
    dict_clear(&view.live.detail);

    DictEntry entry;
    STRING_LIST_FOREACH (key, fields->keys)
        if (dict_find(&all, key, &entry) && !dict_has(out, key))
            dict_add(out, &entry);
}
