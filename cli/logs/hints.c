#include "cli/logs/hints.h"

#include "cli/logs/log.h"
#include "cli/output/explain.h"
#include "cli/output/format.h"
#include "cli/output/message.h"

/* A program that exits by itself flushes its buffers. */
static bool was_killed(const cgsched_record *task) {
    Reason reason = task_reason(task);
    return state_has_ended(task_state(task)) &&
           (reason == REASON_TIMEOUT || reason == REASON_OOM || reason == REASON_SIGNAL ||
            reason == REASON_CANCEL || reason == REASON_HALT);
}

void hint_unbuffered(cgsched_client *client, const cgsched_record *task, Buffer *out) {
    _cleanup_(log_clear) Log log = LOG_OF(task_id(task));
    bool runs = task_state(task) == STATE_RUNNING;
    if (!(runs || was_killed(task)) || task_elapsed(task) < 0 ||
        cgsched_record_flag(task, "unbuffered") ||
        !streq(cgsched_record_string(task, "kind") ?: "", "command") ||
        log_open(&log, client, "stdout", 0) < 0 || log.foreground || log.path_error != 0 ||
        log_size(&log) > 0)
        return;
    buffer_printf(out, "if it %s: submit it with --unbuffered\n",
                  runs ? "has printed, that is still in its buffer"
                       : "printed, that was lost in its buffer");
}

static bool stderr_has_more(cgsched_client *client, uint64_t id) {
    _cleanup_(log_clear) Log out = LOG_OF(id), error = LOG_OF(id);
    return log_open(&error, client, "stderr", 0) >= 0 && log_size(&error) > 0 &&
           log_open(&out, client, "stdout", 0) >= 0 && !log_is_same_file(&out, &error);
}

bool hint_about_logs(cgsched_client *client, uint64_t id, bool stderr_was_shown) {
    _cleanup_record_ cgsched_record *task = NULL;
    _cleanup_buffer_ Buffer advice = {0}, state = {0};
    if (cgsched_get(client, id, &task) < 0)
        return false;
    int64_t earlier = cgsched_record_int(task, "up_to_date", 0);
    if (earlier > 0 && cgsched_record_count(task, "writes") > 0) {
        message("task %" PRIu64 " was up to date, and did not run\n"
                "for what its last run printed: cgsched logs %" PRId64,
                id, earlier);
        return true;
    }
    if (cgsched_record_int(task, "last_run", 0) > 0) {
        message("task %" PRIu64 " recurs, and each run is a task of its own\n"
                "for the last: cgsched logs %" PRId64,
                id, cgsched_record_int(task, "last_run", 0));
        return true;
    }
    State now = task_state(task);
    if (now != STATE_RUNNING && now != STATE_FAILED && now != STATE_CANCELLED)
        return false;
    if (!stderr_was_shown && stderr_has_more(client, id))
        buffer_printf(&advice, "it wrote to stderr: cgsched logs --stderr %" PRIu64 "\n", id);
    hint_unbuffered(client, task, &advice);
    if (advice.size == 0 && task_state(task) != STATE_FAILED)
        return false;

    if (state_has_ended(task_state(task)))
        explain_state(task, ": ", &state);
    else
        buffer_puts(&state, "has nothing on its stdout yet");
    message("task %" PRIu64 " %s%s\n%s", id, task_state(task) == STATE_CANCELLED ? "was " : "",
            buffer_string(&state), buffer_string(&advice));
    return true;
}
