#include "daemon/monitor/timers.h"

#include <sys/timerfd.h>

#include "daemon/exec/local/local.h"

#define PROBE_INTERVAL USEC_PER_SEC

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

void timers_arm(Timers *timers) {
    Instant next = core_next_deadline(timers->core);
    timer_start(&timers->deadline, timers->loop, next.monotonic, just_wake, NULL);
    arm_alarm(timers, next.realtime);
    arm_probe(timers);
}
