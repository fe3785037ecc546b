#include "daemon/exec/local/end.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "cgroup/usage.h"
#include "daemon/exec/local/delay.h"
#include "daemon/exec/local/gpu-use.h"
#include "daemon/exec/local/leftovers.h"
#include "daemon/exec/local/run.h"
#include "daemon/exec/local/user-cgroups.h"

/* A task shorter than this has no pressure or page cache worth reporting, and reading them would
 * add a twentieth to its cost. */
#define SHORTEST_WITH_PRESSURE (20 * USEC_PER_MSEC)

static bool counts_memory(const Run *run) {
    return controllers_have(run->local->root->controllers, CONTROLLER_MEMORY);
}

static void measure_memory(const Run *run, bool is_brief, Usage *usage) {
    Cgroup cgroup = run_cgroup(run);
    const Measurement *measurement = &run->measurement;
    if (!counts_memory(run) || cgroup_read_number(cgroup, "memory.peak", &usage->peak_memory) < 0) {
        usage->peak_memory =
            MAX(MAX(run->peak_memory, measurement->needed_memory), run->largest_rss);
        usage->needed_memory = measurement_need_from_rss(measurement, run->largest_rss);
        if (!counts_memory(run))
            usage->needed_memory = MAX(usage->needed_memory, run->peak_memory);
        return;
    }
    CgroupMemory now = {0};
    if (!is_brief)
        (void)cgroup_memory(cgroup, &now);
    usage->needed_memory =
        measurement_need_from_peak(measurement, &now, usage->peak_memory, run->largest_rss);
}

/* The keeper reports the exits of a prefetch group late, which must not count as run time. */
static usec_t run_time(const Run *run) {
    if (run->exit.at > 0 && run->phase == PHASE_ENDED && !run->attempt->exited)
        return saturating_sub(run->exit.at, run->started.realtime);
    return clock_now(CLOCK_MONOTONIC) - run->started.monotonic;
}

void end_measure(const Run *run, Usage *usage) {
    static const char *const files[PRESSURE_COUNT] = {
        [PRESSURE_CPU] = "cpu.pressure",
        [PRESSURE_MEMORY] = "memory.pressure",
        [PRESSURE_IO] = "io.pressure",
    };
    Cgroup cgroup = run_cgroup(run);
    memcpy(usage->enforced, run->enforced, sizeof(usage->enforced));
    usage->cpu = tree_cpu_time(run_tree(run));
    bool is_brief = run_time(run) < SHORTEST_WITH_PRESSURE;
    measure_memory(run, is_brief, usage);
    if (is_brief)
        return;
    for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++)
        usage->stalled_msec[pressure] =
            (uint32_t)MIN(cgroup_stall_time(cgroup, files[pressure]) / USEC_PER_MSEC, UINT32_MAX);
}

/* Takes a last sample of a run that lasted over a second, and adds its series to the detail. */
static void finish_series(Run *run, const Outcome *outcome, Dict *detail) {
    Measurement *measurement = &run->measurement;
    usec_t age = saturating_sub(clock_now(CLOCK_MONOTONIC), run->started.monotonic);
    if (outcome->ended_at > 0) /* it may have ended while no daemon ran */
        age = MIN(age, saturating_sub(outcome->ended_at, outcome->started_at));
    if (!run->announced || age <= SERIES_FIRST_STEP)
        return;
    if (measurement->series.tracks[METRIC_MEMORY].until == 0)
        series_add(&measurement->series, METRIC_MEMORY, age, outcome->usage.needed_memory);
    gpu_use_extend_series(run, age);
    series_extend_gauges(&measurement->series, age);
    (void)measurement_read_counters(measurement, age, run_tree(run), run->exit.io);
    measurement_describe(measurement, false, detail);
}

/* ENOMEM from an exec is not among these causes: it comes from the task's own limit, so waiting
 * would not help. */
static bool start_may_succeed_later(const Exit *exit) {
    /* Without cgroups, a tree's folder and its notes are on the disk too. */
    bool writes_own_file = exit->failed_step == STEP_OPEN_LOG || exit->failed_step == STEP_SCRIPT ||
                           exit->failed_step == STEP_CGROUP || exit->failed_step == STEP_PREPARE;
    if (writes_own_file && (exit->cause == ENOSPC || exit->cause == EDQUOT || exit->cause == EROFS))
        return true;
    if (exit->failed_step == STEP_CGROUP && exit->cause == EEXIST)
        return true;
    if (exit->failed_step == STEP_CGROUP || exit->failed_step == STEP_FORK)
        return is_shortage(-exit->cause);
    return exit->cause == ENFILE || (exit->failed_step == STEP_EXEC && exit->cause == EAGAIN);
}

static void explain_start(const Exit *exit, Outcome *outcome, Buffer *message) {
    int code = start_failure_explain(exit->failed_step, exit->cause, exit->subject ?: "", message);
    outcome->reason = REASON_START;
    if (code > 0)
        outcome->exit_code = (int16_t)code;
}

static void explain_status(int status, Outcome *outcome) {
    outcome->reason = WIFEXITED(status) ? REASON_EXIT : REASON_SIGNAL;
    if (WIFEXITED(status))
        outcome->exit_code = (int16_t)WEXITSTATUS(status);
    else
        outcome->signal = (uint8_t)WTERMSIG(status);
}

static void explain_loss(const Run *run, Outcome *outcome, Buffer *message) {
    outcome->reason = REASON_LOST;
    buffer_puts(message, run->root_identity == run->local->root->identity
                             ? "the keeper died, and its exit status could not be learnt"
                             : run->local->root->ops->loss);
    if (run->attempt->provisional)
        buffer_puts(message, "; it had been sent ahead, and may never have begun");
}

/* `limit` is the task's own and `cap` its owner's, if that is what was reached; otherwise 0. */
static void explain_oom(uint64_t limit, uint64_t cap, Ending *ending, Buffer *message) {
    Outcome *outcome = &ending->outcome;
    ending->passed_own_limit = limit > 0;
    outcome->reason = REASON_OOM;
    buffer_truncate(message, 0);
    if (limit > 0)
        buffer_printf(message, "it passed its memory limit of %s", format_size(limit).text);
    else if (cap > 0)
        buffer_printf(message, "its owner's tasks together reached the owner's memory cap of %s",
                      format_size(cap).text);
    else
        buffer_puts(message, "the memory that all tasks share ran out");
    if (outcome->usage.peak_memory > 0)
        buffer_printf(message, " (peak %s)", format_size(outcome->usage.peak_memory).text);
}

/* Whether other processes outlived the main one. If so, its exit code of 0 does not show that
 * the work was finished before a kill. */
static bool has_lingered(const Run *run) {
    return run->attempt->exited;
}

/* Turns the outcome into REASON_OOM if the cgroup's memory events show that. The status alone
 * does not: a main process that sees its child killed may exit by itself, and one that hits the
 * limit before its exec fails to start. */
static void blame_kernel(const Run *run, Ending *ending, Buffer *message) {
    Outcome *outcome = &ending->outcome;
    bool succeeded = outcome->exit_code == 0 && !has_lingered(run);
    if (!counts_memory(run) || (succeeded && run->memory_limit == 0))
        return;
    CgroupOom oom = cgroup_oom(run_cgroup(run));
    if (!oom.lost_all && !(oom.lost_process && !succeeded) &&
        !(oom.hit_own_limit && outcome->exit_code != 0))
        return;
    if (oom.hit_own_limit)
        explain_oom(run->memory_limit, 0, ending, message);
    else
        explain_oom(0, user_cgroup_cap_that_killed(run), ending, message);
}

/* The sampler notes its kills in the handle, so that a later daemon still knows of them. */
static void blame_sampler(const Run *run, Ending *ending, Buffer *message) {
    Outcome *outcome = &ending->outcome;
    const Dict *handle = &run->attempt->handle;
    if (outcome->reason == REASON_EXIT && outcome->exit_code == 0 && !has_lingered(run))
        return;
    if (dict_has(handle, "passed_memory")) {
        outcome->usage.peak_memory =
            MAX(outcome->usage.peak_memory, dict_get_uint(handle, "peak_memory", 0));
        outcome->usage.needed_memory =
            MAX(outcome->usage.needed_memory, dict_get_uint(handle, "peak_memory", 0));
        explain_oom(dict_get_uint(handle, "passed_memory", 0), 0, ending, message);
    } else if (dict_has(handle, "passed_pids") && message->size == 0)
        buffer_printf(message, "it passed its limit of %" PRIu64 " processes",
                      dict_get_uint(handle, "passed_pids", 0));
}

void end_report(Run *run) {
    Local *local = run->local;
    Attempt *attempt = run->attempt;
    if (run->exit.failed_step != STEP_NONE && start_may_succeed_later(&run->exit)) {
        int cause = run->exit.cause;
        run_discard(run);
        delay_start(local, attempt, cause);
        return;
    }

    _cleanup_buffer_ Buffer message = {0};
    Ending ending = {.outcome = {.ended_at = run->exit.at, .exit_code = -1}};
    Outcome *outcome = &ending.outcome;
    outcome->started_at = run->started.realtime;
    if (has_lingered(run))
        outcome->ended_at = 0; /* now */
    end_measure(run, &outcome->usage);
    if (run->exit.failed_step != STEP_NONE)
        explain_start(&run->exit, outcome, &message);
    else if (run->exit.known)
        explain_status(run->exit.status, outcome);
    else
        explain_loss(run, outcome, &message);
    blame_kernel(run, &ending, &message);
    blame_sampler(run, &ending, &message);
    _cleanup_dict_ Dict detail = {0};
    gpu_use_describe_end(run, &ending, &detail, &message);
    leftovers_describe(run, outcome, &detail, &message);
    finish_series(run, outcome, &detail);
    run_describe_tracking(run, &detail);

    ending.detail = &detail;
    ending.message = message.size > 0 ? message.data : NULL;
    runner_report_ended(local->executor.runner, attempt, &ending);
}
