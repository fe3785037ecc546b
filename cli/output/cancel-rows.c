#include "cli/output/cancel-rows.h"

#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"
#include "cli/output/table.h"

typedef struct Span {
    cgsched_range ids;
    const cgsched_record *outcome;
} Span;

typedef VECTOR(Span) Spans;

static int compare_spans(const void *a, const void *b) {
    return CMP(((const Span *)a)->ids.first, ((const Span *)b)->ids.first);
}

static void collect_spans(const cgsched_record *reply, Spans *spans) {
    const cgsched_record *outcome;
    for (size_t i = 0, n; (outcome = cgsched_record_at(reply, "tasks", i)); i++) {
        const cgsched_range *ranges = cgsched_record_ids(outcome, "ids", &n);
        for (size_t j = 0; j < n; j++)
            VECTOR_PUSH(spans, (Span){ranges[j], outcome});
    }
    if (spans->n > 0)
        qsort(spans->items, spans->n, sizeof(Span), compare_spans);
}

static void print_json(const Spans *spans) {
    JsonStream stream = {0};
    for (size_t i = 0; i < spans->n; i++) {
        const Span *span = &spans->items[i];
        json_t *row =
            json_pack("{s:i,s:o,s:b}", "id", 0, "was", json_from_key(span->outcome, "was"),
                      "killed", cgsched_record_flag(span->outcome, "killed"));
        if (cgsched_record_type(span->outcome, "slurm_job_id") != CGSCHED_ABSENT)
            json_object_set_new(row, "slurm_job_id", json_from_key(span->outcome, "slurm_job_id"));
        for (uint64_t id = span->ids.first; id <= span->ids.last; id++) {
            json_integer_set(json_object_get(row, "id"), (json_int_t)id);
            json_stream_add(&stream, json_incref(row));
        }
        json_decref(row);
    }
    json_stream_end(&stream);
}

static void print_table(const Spans *spans) {
    static const Column columns[] = {
        {.title = "ID", .right = true},
        {.title = "WAS"},
        {.title = "KILLED"},
        {.title = "SLURM JOB", .optional = true},
    };
    _cleanup_table_ Table table = TABLE_OF(columns);
    for (size_t i = 0; i < spans->n; i++) {
        const Span *span = &spans->items[i];
        bool killed = cgsched_record_flag(span->outcome, "killed");
        for (uint64_t id = span->ids.first; id <= span->ids.last; id++) {
            table_addf(&table, COLOUR_NONE, "%" PRIu64, id);
            table_add(&table, COLOUR_NONE, cgsched_record_string(span->outcome, "was"));
            table_add(&table, killed ? COLOUR_NONE : COLOUR_YELLOW, killed ? "yes" : "no");
            table_add(&table, COLOUR_NONE, cgsched_record_string(span->outcome, "slurm_job_id"));
        }
    }
}

/* Warns of tasks that survived, either those on Slurm or the local ones. Returns whether there were
 * any. */
static bool warn_of_survivors(const Spans *spans, bool on_slurm) {
    _cleanup_ids_ Ids alive = {0};
    for (const Span *span = spans->items; span && span < spans->items + spans->n; span++)
        if (!cgsched_record_flag(span->outcome, "killed") &&
            on_slurm == (cgsched_record_string(span->outcome, "slurm_job_id") != NULL))
            ids_add_range(&alive, span->ids.first, span->ids.last);
    if (alive.n == 0)
        return false;

    _cleanup_buffer_ Buffer text = {0};
    ids_format(&alive, 10, &text);
    if (on_slurm)
        message("Slurm did not end task%s %s\nto see why: cgsched show %" PRIu64,
                plural(ids_count(&alive)), text.data, alive.ranges[0].first);
    else
        message("task%s %s would not die, and may be stuck in the kernel\n"
                "what a task holds stays reserved until it is gone",
                plural(ids_count(&alive)), text.data);
    return true;
}

int print_cancelled(const cgsched_record *reply, bool as_json, bool waited) {
    _cleanup_vector_ Spans spans = {0};
    collect_spans(reply, &spans);
    if (as_json)
        print_json(&spans);
    else
        print_table(&spans);

    if (!waited)
        return EXIT_SUCCESS;
    bool here = warn_of_survivors(&spans, false), on_slurm = warn_of_survivors(&spans, true);
    return here || on_slurm ? EXIT_TASK_FAILED : EXIT_SUCCESS;
}
