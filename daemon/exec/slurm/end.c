#include "daemon/exec/slurm/end.h"

#include <sys/wait.h>

#include "base/text.h"

#define EXIT_NO_RECORDS 97 /* of job.sh, when it cannot create its first file */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
/* Slurm's clock for a job starts before its script does. */
#define STARTUP_TIME (10 * USEC_PER_SEC)

typedef struct EndState {
    const char *name;
    Reason reason; /* REASON_NONE if the task's own status tells */
    const char *message;
} EndState;

static const EndState end_states[] = {
    {"COMPLETED", REASON_NONE, NULL},
    {"FAILED", REASON_NONE, NULL},
    {"TIMEOUT", REASON_TIMEOUT, "Slurm ended it at its time limit"},
    {"DEADLINE", REASON_TIMEOUT, "Slurm ended it at its deadline"},
    {"OUT_OF_MEMORY", REASON_OOM, "it passed its memory limit on Slurm"},
    {"CANCELLED", REASON_CANCEL, "its job was cancelled in Slurm"},
    {"PREEMPTED", REASON_LOST, "Slurm took its node for another job"},
    {"NODE_FAIL", REASON_LOST, "its node failed"},
    {"BOOT_FAIL", REASON_LOST, "its node did not boot"},
};

static const EndState *find_end_state(const char *name) {
    for (size_t i = 0; name && i < ELEMENTSOF(end_states); i++)
        if (streq(end_states[i].name, name))
            return &end_states[i];
    return NULL;
}

bool job_status_is_live(const JobStatus *job_status) {
    return job_status->state && !find_end_state(job_status->state);
}

bool job_status_is_queued(const JobStatus *job_status) {
    static const char *const states[] = {"PENDING", "REQUEUED", "REQUEUE_HOLD", "SPECIAL_EXIT",
                                         NULL};
    return text_index(states, job_status->state) >= 0;
}

/* For a job that Slurm has forgotten. Returns NULL if nothing shows that Slurm ended it. */
static const EndState *guess_end_state(const JobStatus *job_status, usec_t time_limit,
                                       bool in_touch) {
    usec_t ran_until = job_status->termed_at > 0
                           ? saturating_add(job_status->termed_at, STARTUP_TIME)
                           : job_status->ended_at;
    if (time_limit > 0 && job_status->started_at > 0 &&
        saturating_sub(ran_until, job_status->started_at) >= time_limit)
        return find_end_state("TIMEOUT");
    /* Slurm forgets a pending job of an array the moment that it is cancelled. */
    return in_touch && job_status->started_at == 0 ? find_end_state("CANCELLED") : NULL;
}

static void explain_start(const JobStatus *job_status, Outcome *outcome, Buffer *message) {
    static const struct {
        const char *step, *action, *cause;
        int16_t exit_code;
    } steps[] = {
        {"folder", "enter its folder", "", -1},
        {"find", "run", ": not found", EXIT_NOT_FOUND},
        {"run", "run", ": not an executable file", EXIT_CANNOT_RUN},
        {"stdin", "keep its input in", "", -1},
        {"open", "open", "", -1},
    };
    size_t i = 0;
    while (i + 1 < ELEMENTSOF(steps) && !streq(steps[i].step, job_status->failed_step))
        i++;
    outcome->reason = REASON_START;
    outcome->exit_code = steps[i].exit_code;
    buffer_printf(message, "cannot %s '%.4096s' on node %s%s", steps[i].action,
                  job_status->failed_path, job_status->node ?: "?", steps[i].cause);
}

/* The batch script exits as the task did, so Slurm's status of a FAILED job stands in for a record.
 */
static void explain_failed(const JobStatus *job_status, const char *folder, Outcome *outcome,
                           Buffer *message) {
    int status = job_status->wait_status;
    bool no_records = status == W_EXITCODE(EXIT_NO_RECORDS, 0);
    if (job_status->started_at == 0 && no_records) {
        outcome->reason = REASON_START;
        buffer_printf(message,
                      "node %s cannot write to %s: set data-dir in the settings to a folder that "
                      "the cluster shares",
                      job_status->node ?: "?", folder);
    } else if (job_status->started_at == 0 || status == 0)
        buffer_printf(message, "its job ended as FAILED (%s), and left no exit status in %s",
                      job_status->reason ?: "no reason given", folder);
    else if (no_records)
        buffer_puts(message, "its job was interrupted and requeued in Slurm");
    else if (WIFEXITED(status)) {
        outcome->reason = REASON_EXIT;
        outcome->exit_code = (int16_t)WEXITSTATUS(status);
    } else {
        outcome->reason = REASON_SIGNAL;
        outcome->signal = (uint8_t)WTERMSIG(status);
    }
}

/* Whether the task's own record says how it ended, given that Slurm did not end the job. */
static bool record_stands(const JobStatus *job_status) {
    if (job_status->ended_at == 0)
        return false;
    if (job_status->wait_status == W_EXITCODE(EXIT_NO_RECORDS, 0))
        return job_status->exit_code == EXIT_NO_RECORDS;
    if (job_status->exit_code != 0)
        return true;
    if (job_status->state)
        return streq(job_status->state, "COMPLETED");
    return job_status->started_at > 0 && job_status->termed_at == 0;
}

static void explain_otherwise(const JobStatus *job_status, const char *folder, Outcome *outcome,
                              Buffer *message) {
    outcome->reason = REASON_LOST;
    outcome->exit_code = -1;
    outcome->signal = 0;
    if (!job_status->state && job_status->ended_at > 0)
        buffer_puts(message, "it exited 0, but perhaps only because Slurm ended its job, which "
                             "Slurm has since forgotten");
    else if (!job_status->state)
        buffer_puts(message, "Slurm has forgotten its job, which left no exit status");
    else if (streq(job_status->state, "FAILED"))
        explain_failed(job_status, folder, outcome, message);
    else
        buffer_printf(message,
                      "its job ended as %s, but left no exit status in %s, so its logs and result "
                      "may be cut too: is that disk full?",
                      job_status->state, folder);
}

void job_status_judge(const JobStatus *job_status, usec_t time_limit, bool in_touch,
                      const char *folder, Outcome *ret, Buffer *message) {
    bool recorded = job_status->ended_at > 0;
    *ret = (Outcome){
        .started_at = job_status->started_at,
        .ended_at = job_status->ended_at,
        .usage.cpu = job_status->cpu,
        .exit_code = (int16_t)(recorded ? job_status->exit_code : -1),
        .signal = (uint8_t)job_status->signal,
        .reason = job_status->signal > 0 ? REASON_SIGNAL : REASON_EXIT,
    };

    const EndState *state = job_status->state ? find_end_state(job_status->state)
                                              : guess_end_state(job_status, time_limit, in_touch);
    if (job_status->failed_step)
        explain_start(job_status, ret, message);
    else if (state && state->reason != REASON_NONE) {
        ret->reason = state->reason;
        buffer_puts(message, state->message);
    } else if (!record_stands(job_status))
        explain_otherwise(job_status, folder, ret, message);
}
