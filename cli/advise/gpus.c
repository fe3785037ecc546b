/* The advice on GPUs: a share by memory for tasks that need less than they hold. */
#include "cli/advise/advise.h"
#include "cli/output/facts.h"

#define MEMORY_MARGIN 1.25
#define NEAR_LIMIT 0.9
/* A task that keeps its own GPU busier than this would be slowed by sharing it. */
#define SHARES_WELL 0.5

void gpu_evidence_begin(GpuEvidence *gpu, const cgsched_record *task) {
    const cgsched_record *limits = cgsched_record_child(task, "limits");
    *gpu = (GpuEvidence){.count = cgsched_record_double(limits, "gpus", 0),
                         .memory = cgsched_record_double(limits, "gpu_memory", 0),
                         .load = -1};
    snprintf(gpu->model, sizeof(gpu->model), "%s",
             cgsched_record_string(limits, "gpu_model") ?: "");
}

void gpu_evidence_add(GpuEvidence *gpu, const cgsched_record *task) {
    gpu->limit = MAX(gpu->limit, cgsched_record_double(task, "gpu_memory_limit", 0));
    gpu->peak = MAX(gpu->peak, cgsched_record_double(task, "gpu_peak_memory", 0));
    gpu->load = MAX(gpu->load, cgsched_record_double(task, "gpu_mean_load", -1));
    gpu->n_out_of_memory += cgsched_record_flag(task, "gpu_oom");
}

GpuAdvice suggest_gpus(const Evidence *evidence, double largest) {
    const GpuEvidence *gpu = &evidence->gpu;
    const GpuAdvice as_asked = {gpu->count, gpu->memory}, whole = {1, 0};
    double ideal = round_memory(gpu->peak * MEMORY_MARGIN);
    if (gpu->n_out_of_memory > 0)
        ideal = MAX(ideal, round_memory(2 * gpu->limit));
    else if (evidence->n_done == 0 || gpu->peak == 0 || gpu->count > 1 ||
             (gpu->count == 1 && (gpu->load < 0 || gpu->load > SHARES_WELL)) ||
             (gpu->limit >= gpu->peak / NEAR_LIMIT && gpu->limit <= ideal * MEMORY_MARGIN))
        return as_asked;
    return ideal >= largest ? whole : (GpuAdvice){0, ideal};
}

void gpu_evidence_print(const GpuEvidence *gpu) {
    _cleanup_buffer_ Buffer line = {0};
    if (gpu->count == 0 && gpu->memory == 0)
        return;
    if (gpu->limit > 0)
        list_item(&line, "had %s", format_size((uint64_t)gpu->limit).text);
    else
        list_item(&line, "had %g", gpu->count);
    if (gpu->peak > 0)
        list_item(&line, "needed %s", format_size((uint64_t)gpu->peak).text);
    if (gpu->load >= 0)
        list_item(&line, "load %.0f%%", 100 * gpu->load);
    if (gpu->peak == 0 && gpu->load <= 0)
        list_item(&line, gpu->load < 0 ? "not measured" : "never seen in use");
    if (gpu->n_out_of_memory > 0)
        buffer_printf(&line, "; %" PRIu64 " ran out", gpu->n_out_of_memory);
    fact_take("gpus", &line);
}
