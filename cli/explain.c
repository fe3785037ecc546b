#include "cli/explain.h"

#include "cli/format.h"
#include "cli/message.h"

/* Formatting rounds, so twice the limit is rounded up to a unit that prints exactly. */
static void suggest_memory(double limit, uint64_t id, Buffer *out) {
    uint64_t mebibytes = DIV_ROUND_UP((uint64_t)(2 * limit), 1 << 20);
    bool large = mebibytes >= 1024;
    buffer_printf(out, "to run it again with more: cgsched retry --mem %" PRIu64 "%c %" PRIu64,
                  large ? DIV_ROUND_UP(mebibytes, 1024) : mebibytes, large ? 'G' : 'M', id);
}

void explain_next_step(const cgsched_record *task, Buffer *out) {
    const cgsched_record *limits = cgsched_record_child(task, "limits");
    double memory = cgsched_record_double(limits, "memory", 0);
    double time = cgsched_record_double(limits, "time", 0);
    int64_t cause = cgsched_record_int(task, "cause", 0);
    Reason reason = task_reason(task);
    uint64_t id = task_id(task);
    if (task_state(task) != STATE_FAILED)
        return;

    memory = memory > 0 ? memory : cgsched_record_double(task, "peak_memory", 0);
    if (reason == REASON_OOM && memory > 0)
        suggest_memory(memory, id, out);
    else if (reason == REASON_TIMEOUT && time > 0)
        buffer_printf(out, "to run it again for longer: cgsched retry --time %s %" PRIu64,
                      format_seconds(2 * time).text, id);
    else if (reason == REASON_DEPENDENCY && cause > 0)
        buffer_printf(out, "to see where it began: cgsched show %" PRId64, cause);
    else if (reason == REASON_START)
        buffer_printf(out, "once that is put right: cgsched retry %" PRIu64, id);
    else
        buffer_printf(out, "to run it again: cgsched retry %" PRIu64, id);
}

void explain_failure(const cgsched_record *task, bool with_next_step) {
    _cleanup_buffer_ Buffer next = {0};
    const char *why = cgsched_record_string(task, "message");
    const char *state = task_state(task) == STATE_FAILED ? "failed" : "was cancelled";
    if (why && streq(why, "cancelled"))
        why = NULL;
    if (with_next_step && (!why || !strchr(why, '\n')))
        explain_next_step(task, &next);
    message("task %" PRIu64 " %s%s%s\n%s", task_id(task), state, why ? ": " : "", why ?: "",
            buffer_string(&next));
}
