#include "cli/output/cancel-rows.h"

#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"
#include "cli/output/table.h"

typedef struct Run {
    cgsched_range ids;
    const cgsched_record *outcome;
} Run;

typedef VECTOR(Run) Runs;

static int compare_runs(const void *a, const void *b) {
    return CMP(((const Run *)a)->ids.first, ((const Run *)b)->ids.first);
}

static void collect_runs(const cgsched_record *reply, Runs *runs) {
    const cgsched_record *outcome;
    for (size_t i = 0, n; (outcome = cgsched_record_at(reply, "tasks", i)); i++) {
        const cgsched_range *ranges = cgsched_record_ids(outcome, "ids", &n);
        for (size_t j = 0; j < n; j++)
            VECTOR_PUSH(runs, (Run){ranges[j], outcome});
    }
    if (runs->n > 0)
        qsort(runs->items, runs->n, sizeof(Run), compare_runs);
}

static void print_json(const Runs *runs) {
    JsonStream stream = {0};
    for (size_t i = 0; i < runs->n; i++) {
        const Run *run = &runs->items[i];
        json_t *row = json_pack("{s:i,s:o,s:b}", "id", 0, "was", json_from_key(run->outcome, "was"),
                                "killed", cgsched_record_flag(run->outcome, "killed"));
        if (cgsched_record_type(run->outcome, "slurm_job_id") != CGSCHED_ABSENT)
            json_object_set_new(row, "slurm_job_id", json_from_key(run->outcome, "slurm_job_id"));
        for (uint64_t id = run->ids.first; id <= run->ids.last; id++) {
            json_integer_set(json_object_get(row, "id"), (json_int_t)id);
            json_stream_add(&stream, json_incref(row));
        }
        json_decref(row);
    }
    json_stream_end(&stream);
}

static void print_table(const Runs *runs) {
    static const Column columns[] = {
        {.title = "ID", .right = true},
        {.title = "WAS"},
        {.title = "KILLED"},
        {.title = "SLURM JOB", .optional = true},
    };
    _cleanup_table_ Table table = TABLE_OF(columns);
    for (size_t i = 0; i < runs->n; i++) {
        const Run *run = &runs->items[i];
        bool killed = cgsched_record_flag(run->outcome, "killed");
        for (uint64_t id = run->ids.first; id <= run->ids.last; id++) {
            table_addf(&table, COLOUR_NONE, "%" PRIu64, id);
            table_add(&table, COLOUR_NONE, cgsched_record_string(run->outcome, "was"));
            table_add(&table, killed ? COLOUR_NONE : COLOUR_YELLOW, killed ? "yes" : "no");
            table_add(&table, COLOUR_NONE, cgsched_record_string(run->outcome, "slurm_job_id"));
        }
    }
}

/* Returns whether there were any, on Slurm or else on this machine. */
static bool warn_of_survivors(const Runs *runs, bool on_slurm) {
    _cleanup_ids_ Ids alive = {0};
    for (const Run *run = runs->items; run && run < runs->items + runs->n; run++)
        if (!cgsched_record_flag(run->outcome, "killed") &&
            on_slurm == (cgsched_record_string(run->outcome, "slurm_job_id") != NULL))
            ids_add_range(&alive, run->ids.first, run->ids.last);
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

static int print_cancelled(const Invocation *invocation, const cgsched_record *reply) {
    _cleanup_vector_ Runs runs = {0};
    collect_runs(reply, &runs);
    if (invocation->json)
        print_json(&runs);
    else
        print_table(&runs);

    /* These two do not wait for the end, so it says nothing that a task is still there. */
    if (flag_given(invocation, "soft") || flag_given(invocation, "no-wait"))
        return EXIT_SUCCESS;
    bool here = warn_of_survivors(&runs, false), on_slurm = warn_of_survivors(&runs, true);
    return here || on_slurm ? EXIT_TASK_FAILED : EXIT_SUCCESS;
}

int cancel_and_print(Invocation *invocation, cgsched_operation *operation) {
    _cleanup_record_ cgsched_record *reply = NULL;
    if (flag_given(invocation, "grace") &&
        (flag_given(invocation, "force") || flag_given(invocation, "soft")))
        message("--grace has no effect beside --%s",
                flag_given(invocation, "force") ? "force" : "soft");
    int r = operation(invocation->client, invocation->request, &reply);
    return r < 0 ? client_error(invocation->client, r) : print_cancelled(invocation, reply);
}
