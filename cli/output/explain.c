#include "cli/output/explain.h"

#include "cli/output/format.h"
#include "cli/output/message.h"

/* Suggests twice the limit, rounded up to whole M or G so that the printed value is exact. */
static void suggest_memory(double limit, uint64_t most, uint64_t id, Buffer *out) {
    uint64_t mebibytes = DIV_ROUND_UP((uint64_t)(2 * limit), 1 << 20);
    bool large = mebibytes >= 1024;
    if (most > 0 && (large ? DIV_ROUND_UP(mebibytes, 1024) << 30 : mebibytes << 20) > most) {
        mebibytes = most >> 20;
        large = mebibytes % 1024 == 0;
    }
    buffer_printf(out, "to run it again with more: cgsched retry --mem %" PRIu64 "%c %" PRIu64,
                  large ? DIV_ROUND_UP(mebibytes, 1024) : mebibytes, large ? 'G' : 'M', id);
}

void explain_next_step(const cgsched_record *task, Buffer *out) {
    const cgsched_record *limits = cgsched_record_child(task, "limits");
    double memory = cgsched_record_double(limits, "memory", 0);
    double time = cgsched_record_double(limits, "time", 0);
    double max_memory = cgsched_record_double(task, "max_memory", 0);
    double max_time = cgsched_record_double(task, "max_time", 0);
    int64_t cause = cgsched_record_int(task, "cause", 0);
    const char *kind = cgsched_record_string(task, "kind");
    Reason reason = task_reason(task);
    uint64_t id = task_id(task);
    /* The daemon has put the next step on the message's second line. */
    bool has_step = strchr(cgsched_record_string(task, "message") ?: "", '\n') &&
                    (reason == REASON_OOM || reason == REASON_TIMEOUT);
    if (task_state(task) != STATE_FAILED || has_step)
        return;

    if ((max_memory > 0 && memory >= max_memory) || (max_time > 0 && time >= max_time)) {
        buffer_printf(out, "that is its queue's %s; see what others allow: cgsched queues",
                      max_time > 0 ? "max-time" : "max-mem");
        return;
    }

    /* A memory limit that is enforced by sampling can be overshot by far, so consider the peak
     * too. */
    memory = MAX(memory, 0.75 * cgsched_record_double(task, "peak_memory", 0));
    if (reason == REASON_OOM && memory > 0)
        suggest_memory(memory, (uint64_t)max_memory, id, out);
    else if (reason == REASON_TIMEOUT && time > 0)
        buffer_printf(out, "to run it again for longer: cgsched retry --time %s %" PRIu64,
                      max_time > 0 && 2 * time >= max_time
                          ? format_duration((usec_t)max_time * USEC_PER_SEC).text
                          : format_seconds(2 * time).text,
                      id);
    else if (reason == REASON_PREEMPTED)
        buffer_puts(out, "a task of 'cgsched submit' would have been requeued instead");
    else if (reason == REASON_DEPENDENCY && cause > 0)
        buffer_printf(out, "to see where it began: cgsched show %" PRId64, cause);
    else if (streq(kind ? kind : "", "worker"))
        buffer_puts(out, "once that is put right, start its actor again");
    else if (reason == REASON_START || reason == REASON_QUOTA || reason == REASON_OUTPUT)
        buffer_printf(out, "once that is put right: cgsched retry %" PRIu64, id);
    else
        buffer_printf(out, "to run it again: cgsched retry %" PRIu64, id);
}

void explain_state(const cgsched_record *task, const char *joint, Buffer *out) {
    const char *state = state_names[task_state(task)];
    const char *why = cgsched_record_string(task, "message") ?: "";
    if (!startswith(why, state))
        buffer_printf(out, "%s%s", state, *why ? joint : "");
    buffer_append(out, why, strcspn(why, "\n"));
}

void explain_failure(const cgsched_record *task, bool with_next_step) {
    _cleanup_buffer_ Buffer text = {0};
    const char *more = strchrnul(cgsched_record_string(task, "message") ?: "", '\n');
    explain_state(task, ": ", &text);
    buffer_puts(&text, *more ? more : "\n");
    if (with_next_step && !*more)
        explain_next_step(task, &text);
    message("task %" PRIu64 " %s%s", task_id(task),
            task_state(task) == STATE_CANCELLED ? "was " : "", buffer_string(&text));
}
