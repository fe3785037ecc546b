#include "daemon/monitor/timers.h"

#include <sys/timerfd.h>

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
    return 0;
}

void timers_stop(Timers *timers) {
    watch_close(&timers->alarm);
    timer_stop(&timers->deadline);
}

static void arm_alarm(Timers *timers, usec_t at) {
    if (TAKE(timers->alarm_at, at) == at)
        return;
    struct itimerspec setting = {0};
    if (at != USEC_INFINITY)
        setting.it_value = usec_to_timespec(at);
    timerfd_settime(timers->alarm.fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

void timers_arm(Timers *timers) {
    Instant next = core_next_deadline(timers->core);
    timer_start(&timers->deadline, timers->loop, next.monotonic, just_wake, NULL);
    arm_alarm(timers, next.realtime);
}
