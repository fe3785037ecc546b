/* Prints advice, as text or JSON. */
#include "base/text.h"
#include "cli/advise/advise.h"
#include "cli/output/facts.h"
#include "cli/output/json.h"

#define MOST_RANGES 8

/* The usual forms are rounded. A flag's value must be exact, so these fall back on a small unit. */
static Formatted exact_size(double bytes) {
    uint64_t value = (uint64_t)bytes, parsed;
    Formatted out = format_size(value);
    Error error;
    if (parse_size(out.text, &parsed, &error) >= 0 && parsed == value)
        return out;
    if (value % (1 << 20) == 0)
        snprintf(out.text, sizeof(out.text), "%" PRIu64 "M", value >> 20);
    else
        snprintf(out.text, sizeof(out.text), "%" PRIu64 "B", value);
    return out;
}

static Formatted exact_time(double seconds) {
    usec_t value = (usec_t)(seconds * USEC_PER_SEC + 0.5), parsed;
    Formatted out = format_duration(value);
    Error error;
    if (parse_duration(out.text, &parsed, &error) < 0 || parsed != value)
        snprintf(out.text, sizeof(out.text), "%" PRIu64 "s", DIV_ROUND_UP(value, USEC_PER_SEC));
    return out;
}

static Formatted format_cpus(double cpus) {
    return format_milli((uint64_t)(cpus * MILLI + 0.5));
}

static void append_gpu_flags(const char *model, GpuAdvice gpus, Buffer *out) {
    if (gpus.count > 0 || (*model && gpus.memory > 0)) {
        _cleanup_free_ char *value =
            xasprintf("%s%s%s", model, *model ? ":" : "", format_cpus(gpus.count).text);
        buffer_puts(out, " --gpus ");
        text_append_shell_word(out, value);
    }
    if (gpus.memory > 0)
        buffer_printf(out, " --gpu-mem %s", exact_size(gpus.memory).text);
}

static void append_flags(const Evidence *evidence, const Advice *advice, Buffer *out) {
    const Needs *limits = &advice->limits;
    if (advice->cpus_capped || limits->cpus == 0)
        buffer_printf(out, " --cpus %s", format_cpus(limits->cpus).text);
    if (limits->memory > 0)
        buffer_printf(out, " --mem %s%s", evidence->memory_auto ? "auto:" : "",
                      exact_size(limits->memory).text);
    append_gpu_flags(evidence->gpu.model, advice->gpus, out);
    if (limits->time > 0)
        buffer_printf(out, " --time %s", exact_time(limits->time).text);
    buffer_erase(out, 0, MIN(out->size, 1));
}

static void print_memory(const Evidence *evidence) {
    _cleanup_buffer_ Buffer line = {0};
    double asked = evidence->asked.memory, used = evidence->used.memory;
    list_item(&line, "asked for %s%s", evidence->memory_auto ? "auto:" : "",
              asked > 0 ? format_size((uint64_t)asked).text : "none");
    if (used > 0)
        list_item(&line, "needed %s", format_size((uint64_t)used).text);
    else
        list_item(&line, "not measured");
    if (evidence->peak_memory > 1.5 * used && evidence->peak_memory - used > (16 << 20))
        buffer_printf(&line, " (%s with page cache)",
                      format_size((uint64_t)evidence->peak_memory).text);
    if (evidence->n_out_of_memory > 0)
        buffer_printf(&line, "; %" PRIu64 " ran out", evidence->n_out_of_memory);
    fact_take("memory", &line);
}

static void print_time(const Evidence *evidence) {
    _cleanup_buffer_ Buffer line = {0};
    if (evidence->asked.time > 0)
        list_item(&line, "asked for %s", format_seconds(evidence->asked.time).text);
    list_item(&line, "took %s", format_seconds(evidence->used.time).text);
    if (evidence->n_timed_out > 0)
        buffer_printf(&line, "; %" PRIu64 " ran out", evidence->n_timed_out);
    fact_take("time", &line);
}

static void print_evidence(const Evidence *evidence, const Advice *advice) {
    _cleanup_buffer_ Buffer line = {0};
    uint64_t count = ids_count(&evidence->ids);
    ids_format(&evidence->ids, MOST_RANGES, &line);
    printf("%stask%s %s: %s%s\n", colour_on(STDOUT_FILENO, COLOUR_BOLD), plural(count), line.data,
           evidence->title, colour_off(STDOUT_FILENO));
    buffer_clear(&line);
    if (evidence->n_done == 0)
        fact("evidence", "none is done, so no limit is lowered");
    else if (count > 1)
        factf("evidence", "the most that any of %" PRIu64 " tasks used; %" PRIu64 " done", count,
              evidence->n_done);

    factf("cpus", "%s %s, used %.2f", evidence->cpus_capped ? "asked for" : "reserved",
          format_cpus(evidence->asked.cpus).text, evidence->used.cpus);
    print_memory(evidence);
    gpu_evidence_print(&evidence->gpu);
    print_time(evidence);
    const char *label = "held back";
    for (Bottleneck each = 0; each < BOTTLENECK_COUNT; each++) {
        if (evidence->lost.of[each] == 0)
            continue;
        bottleneck_describe(each, evidence->lost.of[each], &line);
        fact_take(TAKE(label, ""), &line);
    }
    append_flags(evidence, advice, &line);
    fact("next time", line.size > 0 ? line.data : "no flags");
    if (advice->auto_memory > 0)
        factf("", "or --mem auto:%s, which reserves what its runs have needed",
              exact_size(advice->auto_memory).text);
}

void advice_print(const EvidenceList *list, Needs pool) {
    for (size_t i = 0; i < list->n; i++) {
        const Advice advice = suggest(&list->items[i], pool);
        if (i > 0)
            putchar('\n');
        print_evidence(&list->items[i], &advice);
    }
}

static json_t *json_from_needs(const Needs *needs) {
    return json_pack("{s:o,s:o,s:o}", "cpus", json_from_double(needs->cpus), "memory",
                     needs->memory > 0 ? json_from_double(needs->memory) : json_null(), "time",
                     needs->time > 0 ? json_from_double(needs->time) : json_null());
}

static json_t *json_from_gpus(const GpuEvidence *gpu, GpuAdvice advice) {
    if (gpu->count == 0 && gpu->memory == 0)
        return json_null();
    return json_pack("{s:o,s:o,s:I,s:o,s:o}", "peak_memory",
                     gpu->peak > 0 ? json_from_double(gpu->peak) : json_null(), "load",
                     gpu->load >= 0 ? json_from_double(gpu->load) : json_null(), "out_of_memory",
                     (json_int_t)gpu->n_out_of_memory, "advised_count",
                     json_from_double(advice.count), "advised_memory",
                     json_from_double(advice.memory));
}

static json_t *json_from_evidence(const Evidence *evidence, const Advice *advice) {
    _cleanup_buffer_ Buffer ids = {0}, flags = {0};
    ids_format(&evidence->ids, 0, &ids);
    append_flags(evidence, advice, &flags);
    json_t *lost = json_object();
    for (Bottleneck each = 0; each < BOTTLENECK_COUNT; each++)
        if (evidence->lost.of[each] > 0)
            must(json_object_set_new(lost, bottleneck_names[each],
                                     json_from_double(evidence->lost.of[each])));
    return json_pack("{s:s,s:o,s:I,s:I,s:I,s:I,s:o,s:o,s:o,s:o,s:o,s:s}", "ids", ids.data, "title",
                     json_from_text(evidence->title), "count",
                     (json_int_t)ids_count(&evidence->ids), "done", (json_int_t)evidence->n_done,
                     "out_of_memory", (json_int_t)evidence->n_out_of_memory, "timed_out",
                     (json_int_t)evidence->n_timed_out, "asked", json_from_needs(&evidence->asked),
                     "used", json_from_needs(&evidence->used), "held_back", lost, "advised",
                     json_from_needs(&advice->limits), "gpus",
                     json_from_gpus(&evidence->gpu, advice->gpus), "flags", buffer_string(&flags));
}

void advice_print_json(const EvidenceList *list, Needs pool) {
    JsonStream stream = {0};
    for (size_t i = 0; i < list->n; i++) {
        const Advice advice = suggest(&list->items[i], pool);
        json_stream_add(&stream, json_from_evidence(&list->items[i], &advice));
    }
    json_stream_end(&stream);
}
