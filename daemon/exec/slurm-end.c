/* Says how a job ended. Slurm knows best why it ended one itself; the job's records know the rest,
 * and are all there is once Slurm has forgotten it. */

#include <sys/wait.h>

#include "daemon/exec/slurm-private.h"

#define EXIT_NO_RECORDS 97 /* of slurm-job.sh, when it cannot write its first record */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
/* Slurm's clock for a job starts before its script does. */
#define LAUNCH_TIME (10 * USEC_PER_SEC)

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

/* So is one in a state that we do not know. */
bool sighting_is_live(const Sighting *sighting) {
    return sighting->state && !find_end_state(sighting->state);
}

static const EndState *guess_end_state(const Sighting *sighting, usec_t time_limit, bool in_touch) {
    usec_t ran_for = saturating_sub(sighting->termed_at, sighting->started_at);
    if (time_limit > 0 && ran_for + LAUNCH_TIME >= time_limit)
        return find_end_state("TIMEOUT");
    /* Slurm forgets a pending job of an array the moment that it is cancelled. */
    return in_touch && sighting->started_at == 0 ? find_end_state("CANCELLED") : NULL;
}

/* Slurm may have struck when the task had already succeeded. It signals one process after another,
 * so a task can also exit 0 on its signal before the batch script has had one to record. */
static bool succeeded_first(const Sighting *sighting) {
    return sighting->ended_at > 0 && sighting->exit_code == 0 && sighting->termed_at == 0 &&
           (sighting->over_at == 0 || sighting->ended_at < sighting->over_at);
}

static void explain_start(const Sighting *sighting, Outcome *outcome, Buffer *message) {
    static const struct {
        const char *step, *action, *cause;
        int16_t exit_code;
    } steps[] = {
        {"folder", "enter its folder", "", -1},
        {"find", "run", ": not found", EXIT_NOT_FOUND},
        {"run", "run", ": not an executable file", EXIT_CANNOT_RUN},
        {"open", "open", "", -1},
    };
    size_t i = 0;
    while (i + 1 < ELEMENTSOF(steps) && !streq(steps[i].step, sighting->failed_step))
        i++;
    outcome->reason = REASON_START;
    outcome->exit_code = steps[i].exit_code;
    buffer_printf(message, "cannot %s '%.4096s' on node %s%s", steps[i].action,
                  sighting->failed_path, sighting->node ?: "?", steps[i].cause);
}

/* The batch script exits as the task did. A job that Slurm could not launch has a status too. */
static void explain_without_record(const Sighting *sighting, const char *folder, Outcome *outcome,
                                   Buffer *message) {
    int status = sighting->wait_status;
    outcome->reason = REASON_LOST;
    if (!sighting->state)
        buffer_puts(message, "Slurm has forgotten its job, which left no exit status");
    else if (sighting->started_at == 0 && status == W_EXITCODE(EXIT_NO_RECORDS, 0)) {
        outcome->reason = REASON_START;
        buffer_printf(message,
                      "node %s cannot write to %s: set data-dir in the settings to a folder that "
                      "the cluster shares",
                      sighting->node ?: "?", folder);
    } else if (sighting->started_at == 0)
        buffer_printf(message, "its job ended as %s (%s) and left no record in %s", sighting->state,
                      sighting->reason ?: "no reason given", folder);
    else if (WIFEXITED(status)) {
        outcome->reason = REASON_EXIT;
        outcome->exit_code = (int16_t)WEXITSTATUS(status);
    } else {
        outcome->reason = REASON_SIGNAL;
        outcome->signal = (uint8_t)WTERMSIG(status);
    }
}

void sighting_judge(const Sighting *sighting, usec_t time_limit, bool in_touch, const char *folder,
                    Outcome *ret, Buffer *message) {
    bool recorded = sighting->ended_at > 0;
    *ret = (Outcome){
        .started_at = sighting->started_at,
        .ended_at = sighting->ended_at,
        .usage.cpu = sighting->cpu,
        .exit_code = (int16_t)(recorded ? sighting->exit_code : -1),
        .signal = (uint8_t)sighting->signal,
        .reason = sighting->signal > 0 ? REASON_SIGNAL : REASON_EXIT,
    };

    const EndState *state = sighting->state ? find_end_state(sighting->state)
                                            : guess_end_state(sighting, time_limit, in_touch);
    if (sighting->failed_step)
        explain_start(sighting, ret, message);
    else if (state && state->reason != REASON_NONE &&
             (state->reason == REASON_OOM || !succeeded_first(sighting))) {
        ret->reason = state->reason;
        buffer_puts(message, state->message);
    } else if (!recorded)
        explain_without_record(sighting, folder, ret, message);
}
