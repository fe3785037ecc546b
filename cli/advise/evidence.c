/* Sorts tasks into groups of like ones, and keeps the most that each group used. */
#include "base/text.h"
#include "cli/advise/advise.h"
#include "cli/output/excerpt.h"
#include "cli/output/json.h"

#define TITLE_COLUMNS 200

typedef struct Gathering {
    EvidenceList *list;
    json_t *positions; /* in the list, by what a group's tasks have in common */
    uint64_t room;
} Gathering;

static Evidence *evidence_for(Gathering *gathering, const cgsched_record *task) {
    const cgsched_record *limits = cgsched_record_child(task, "limits");
    _cleanup_free_ char *title = title_excerpt(task, TITLE_COLUMNS);
    Evidence fresh = {
        .is_sweep = cgsched_record_type(task, "index") != CGSCHED_ABSENT,
        .asked = {.cpus = cgsched_record_double(limits, "cpus", 0),
                  .memory = cgsched_record_double(limits, "memory", 0),
                  .time = cgsched_record_double(limits, "time", 0)},
        .cpus_capped = cgsched_record_flag(limits, "cpus_capped"),
        .is_remote = streq_or_null(cgsched_record_string(task, "on"), "slurm"),
        .memory_auto = cgsched_record_flag(limits, "memory_auto"),
        .pinned = cgsched_record_flag(limits, "pin"),
    };
    gpu_evidence_begin(&fresh.gpu, task);
    _cleanup_free_ char *key =
        xasprintf("%a %a %s:%d %" PRId64 " %a %a %a %d %d %d %s", fresh.gpu.count, fresh.gpu.memory,
                  fresh.gpu.model, fresh.is_sweep,
                  cgsched_record_int(task, fresh.is_sweep ? "batch" : "uid", 0), fresh.asked.cpus,
                  fresh.asked.memory, fresh.asked.time, fresh.cpus_capped, fresh.pinned,
                  fresh.memory_auto, fresh.is_sweep ? "" : title);

    EvidenceList *list = gathering->list;
    const json_t *position = json_object_get(gathering->positions, key);
    if (position)
        return &list->items[json_integer_value(position)];
    must(json_object_set_new_nocheck(gathering->positions, key, json_integer((json_int_t)list->n)));
    fresh.title = TAKE_PTR(title);
    VECTOR_PUSH(list, fresh);
    return &list->items[list->n - 1];
}

/* Pressure tells that something waited and not how many threads, so this adds at most one CPU. */
static double wanted_cpus(const cgsched_record *task) {
    double busy = task_busy_cpus(task), used = cgsched_record_double(task, "cpu_seconds", 0);
    double waited = cgsched_record_double(cgsched_record_child(task, "pressure"), "cpu", 0);
    return used > 0 ? busy + MIN(busy * waited / used, 1) : 0;
}

static int add_task(const cgsched_record *task, void *userdata) {
    Gathering *gathering = userdata;
    if (cgsched_record_type(task, "cpu_seconds") == CGSCHED_ABSENT ||
        task_reason(task) == REASON_START)
        return 0;

    Evidence *evidence = evidence_for(gathering, task);
    Needs *used = &evidence->used;
    double peak = cgsched_record_double(task, "peak_memory", 0);
    ids_add(&evidence->ids, task_id(task));
    used->cpus = MAX(used->cpus, task_busy_cpus(task));
    used->memory = MAX(used->memory, cgsched_record_double(task, "needed_memory", peak));
    used->time = MAX(used->time, task_elapsed(task));
    evidence->peak_memory = MAX(evidence->peak_memory, peak);
    evidence->wanted_cpus = MAX(evidence->wanted_cpus, wanted_cpus(task));
    evidence->n_done += task_state(task) == STATE_DONE;
    evidence->n_out_of_memory +=
        task_reason(task) == REASON_OOM && !cgsched_record_flag(task, "gpu_oom");
    gpu_evidence_add(&evidence->gpu, task);
    evidence->n_timed_out += task_reason(task) == REASON_TIMEOUT;

    const Bottlenecks lost = task_bottlenecks(task);
    for (Bottleneck each = 0; each < BOTTLENECK_COUNT; each++)
        evidence->lost.of[each] = MAX(evidence->lost.of[each], lost.of[each]);
    return --gathering->room == 0;
}

/* A sweep is titled by its submit, in which the placeholders are still there. */
static void retitle_sweep(cgsched_client *client, Evidence *evidence) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    _cleanup_record_ cgsched_record *overview = NULL;
    options_add_ids(request, "ids", &evidence->ids);
    cgsched_overview(client, request, &overview);
    const cgsched_record *submit = cgsched_record_at(overview, "batches", 0);
    if (submit)
        free(TAKE(evidence->title, title_excerpt(submit, TITLE_COLUMNS)));
}

static int compare_by_id(const void *a, const void *b) {
    return CMP(((const Evidence *)a)->ids.ranges[0].first,
               ((const Evidence *)b)->ids.ranges[0].first);
}

int evidence_gather(cgsched_client *client, const cgsched_options *selection, uint64_t most,
                    EvidenceList *ret) {
    static char *const fields[] = {"id",
                                   "uid",
                                   "batch",
                                   "index",
                                   "name",
                                   "argv",
                                   "state",
                                   "reason",
                                   "started_at",
                                   "ended_at",
                                   "limits",
                                   "enforced",
                                   "on",
                                   "cpu_seconds",
                                   "peak_memory",
                                   "needed_memory",
                                   "busy_cpus",
                                   "pressure",
                                   "throttled_seconds",
                                   "gpu_memory_limit",
                                   "gpu_peak_memory",
                                   "gpu_mean_load",
                                   "gpu_oom",
                                   NULL};
    _cleanup_options_ cgsched_options *request = xoptions(selection);
    cgsched_options_set_strings(request, "fields", fields);
    cgsched_options_set_flag(request, "reverse", true);
    /* Queued tasks have used nothing, and there may be very many. */
    if (!cgsched_options_has(request, "state"))
        cgsched_options_set(request, "state", "running,paused,cancelling,done,failed,cancelled");

    Gathering gathering = {ret, json_object(), most};
    int r = cgsched_list_each(client, request, add_task, &gathering);
    json_decref(gathering.positions);
    for (size_t i = 0; r >= 0 && i < ret->n; i++) {
        Evidence *evidence = &ret->items[i];
        if (evidence->ids.failed)
            out_of_memory();
        ids_normalize(&evidence->ids);
        if (evidence->is_sweep && ids_count(&evidence->ids) > 1)
            retitle_sweep(client, evidence);
    }
    if (r >= 0 && ret->n > 0)
        qsort(ret->items, ret->n, sizeof(Evidence), compare_by_id);
    return MIN(r, 0);
}

void evidence_list_clear(EvidenceList *list) {
    for (size_t i = 0; i < list->n; i++) {
        ids_clear(&list->items[i].ids);
        free(list->items[i].title);
    }
    VECTOR_CLEAR(list);
}
