#include "daemon/monitor/timers.h"

#include <sys/timerfd.h>

#include "daemon/core/steer.h"
#include "daemon/exec/local/local.h"

#define PROBE_INTERVAL USEC_PER_SEC
#define LONGEST_EXPIRY_SLACK (3600 * USEC_PER_SEC)

static void just_wake(_unused_ void *userdata) {
}

static void on_alarm(void *userdata, _unused_ unsigned revents) {
    Timers *timers = userdata;
    uint64_t n;
    if (read(timers->alarm.fd, &n, sizeof(n)) > 0)
        timers->alarm_at = USEC_INFINITY;
}

int timers_start(Timers *timers, Error *error) {
    int fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    if (fd < 0)
        return error_set_errno(error, errno, "cannot make a timer");
    timers->alarm_at = USEC_INFINITY;
    watch_start(&timers->alarm, timers->loop, fd, POLLIN, on_alarm, timers);
    return gpus_count(timers->gpus) > 0 ? workers_new(timers->loop, 1, &timers->prober, error) : 0;
}

void timers_stop(Timers *timers) {
    workers_free(TAKE_PTR(timers->prober));
    watch_close(&timers->alarm);
    timer_stop(&timers->deadline);
    timer_stop(&timers->expiry);
    timer_stop(&timers->next_probe);
}

static void arm_alarm(Timers *timers, usec_t at) {
    if (TAKE(timers->alarm_at, at) == at)
        return;
    struct itimerspec setting = {0};
    if (at != USEC_INFINITY)
        setting.it_value = usec_to_timespec(at);
    timerfd_settime(timers->alarm.fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

static void probe(void *userdata) {
    Timers *timers = userdata;
    timers->foreign = gpus_probe_foreign(timers->gpus, timers->probed_path);
}

static void probed(void *userdata) {
    Timers *timers = userdata;
    free(TAKE_PTR(timers->probed_path));
    core_set_foreign_gpus(timers->core, timers->foreign);
}

/* Probes for other users of the GPUs, but only while a task's start waits for the answer. */
static void arm_probe(Timers *timers) {
    const Core *core = timers->core;
    timer_stop(&timers->next_probe);
    if (!core->wants_gpu_check || timers->probed_path)
        return;

    usec_t due = core->gpus_checked_at > 0 ? core->gpus_checked_at + PROBE_INTERVAL : 0;
    if (due > core->now.monotonic) {
        timer_start(&timers->next_probe, timers->loop, due, just_wake, NULL);
        return;
    }
    timers->probed_path = xstrdup(local_tasks_path(timers->local));
    workers_run(timers->prober, probe, probed, timers);
}

static void expire(void *userdata);

/* The slack lets many batches expire together, and bounds how often those that could not be cleaned
 * are tried again. */
static void arm_expiry(Timers *timers, usec_t delay) {
    usec_t slack = MIN(timers->keep_history / 10 + 1, LONGEST_EXPIRY_SLACK);
    timer_start(&timers->expiry, timers->loop, timers->core->now.monotonic + delay + slack, expire,
                timers);
}

static usec_t time_left(const Timers *timers, const Batch *batch) {
    return saturating_sub(batch->ended_at + timers->keep_history, timers->core->now.realtime);
}

static void expire(void *userdata) {
    Timers *timers = userdata;
    _cleanup_ids_ Ids old = {0}, cleaned = {0}, spared = {0};
    usec_t delay = timers->keep_history;

    LIST_FOREACH (batch, &timers->core->finished, Batch, link) {
        if (time_left(timers, batch) > 0) {
            delay = MIN(time_left(timers, batch), delay);
            break;
        }
        ids_add_range(&old, batch->first, batch_last(batch));
    }
    ids_normalize(&old);
    core_clean(timers->core, &old, &cleaned, &spared);
    if (!list_is_empty(&timers->core->finished))
        arm_expiry(timers, delay);
}

void timers_arm(Timers *timers) {
    Instant next = core_next_deadline(timers->core);
    timer_start(&timers->deadline, timers->loop, next.monotonic, just_wake, NULL);
    arm_alarm(timers, next.realtime);
    arm_probe(timers);

    const Batch *oldest = LIST_FIRST(&timers->core->finished, Batch, link);
    if (oldest && timers->keep_history > 0 && !timer_is_started(&timers->expiry))
        arm_expiry(timers, MIN(time_left(timers, oldest), timers->keep_history));
}
