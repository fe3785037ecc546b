#include "daemon/monitor/timers.h"

#include <sys/timerfd.h>

#include "daemon/core/steer.h"
#include "daemon/exec/local/local.h"

#define PROBE_INTERVAL USEC_PER_SEC
#define LONGEST_EXPIRY_SLACK (3600 * USEC_PER_SEC)

static void just_wake(_unused_ void *userdata) {
}

static void on_alarm(void *userdata, _unused_ unsigned revents) {
    Chores *chores = userdata;
    uint64_t n;
    if (read(chores->alarm.fd, &n, sizeof(n)) > 0)
        chores->alarm_at = USEC_INFINITY;
}

int chores_start(Chores *chores, Error *error) {
    int fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    if (fd < 0)
        return error_set_errno(error, errno, "cannot make a timer");
    chores->alarm_at = USEC_INFINITY;
    watch_start(&chores->alarm, chores->loop, fd, POLLIN, on_alarm, chores);
    return gpus_count(chores->gpus) > 0 ? workers_new(chores->loop, 1, &chores->prober, error) : 0;
}

void chores_stop(Chores *chores) {
    workers_free(TAKE_PTR(chores->prober));
    watch_close(&chores->alarm);
    timer_stop(&chores->deadline);
    timer_stop(&chores->expiry);
    timer_stop(&chores->next_probe);
}

static void arm_alarm(Chores *chores, usec_t at) {
    if (TAKE(chores->alarm_at, at) == at)
        return;
    struct itimerspec setting = {0};
    if (at != USEC_INFINITY)
        setting.it_value = usec_to_timespec(at);
    timerfd_settime(chores->alarm.fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

static void probe(void *userdata) {
    Chores *chores = userdata;
    chores->foreign = gpus_probe_foreign(chores->gpus, chores->probed_path);
}

static void probed(void *userdata) {
    Chores *chores = userdata;
    free(TAKE_PTR(chores->probed_path));
    core_set_foreign_gpus(chores->core, chores->foreign);
}

/* Only while a task could start but for a look at who else uses the GPUs. */
static void arm_probe(Chores *chores) {
    const Core *core = chores->core;
    timer_stop(&chores->next_probe);
    if (!core->wants_gpu_check || chores->probed_path)
        return;

    usec_t due = core->gpus_checked_at > 0 ? core->gpus_checked_at + PROBE_INTERVAL : 0;
    if (due > core->now.monotonic) {
        timer_start(&chores->next_probe, chores->loop, due, just_wake, NULL);
        return;
    }
    chores->probed_path = xstrdup(local_tasks_path(chores->local));
    workers_run(chores->prober, probe, probed, chores);
}

static void expire(void *userdata);

/* The slack lets many submits go together, and bounds how often spared ones are looked at. */
static void arm_expiry(Chores *chores, usec_t delay) {
    usec_t slack = MIN(chores->keep_history / 10 + 1, LONGEST_EXPIRY_SLACK);
    timer_start(&chores->expiry, chores->loop, chores->core->now.monotonic + delay + slack, expire,
                chores);
}

static usec_t time_left(const Chores *chores, const Batch *batch) {
    return saturating_sub(batch->ended_at + chores->keep_history, chores->core->now.realtime);
}

static void expire(void *userdata) {
    Chores *chores = userdata;
    _cleanup_ids_ Ids old = {0}, cleaned = {0}, spared = {0};
    usec_t delay = chores->keep_history;

    LIST_FOREACH (batch, &chores->core->finished, Batch, link) {
        if (time_left(chores, batch) > 0) {
            delay = MIN(time_left(chores, batch), delay);
            break;
        }
        ids_add_range(&old, batch->first, batch_last(batch));
    }
    ids_normalize(&old);
    core_clean(chores->core, &old, &cleaned, &spared);
    if (!list_is_empty(&chores->core->finished))
        arm_expiry(chores, delay);
}

void chores_arm(Chores *chores) {
    Instant next = core_next_deadline(chores->core);
    timer_start(&chores->deadline, chores->loop, next.monotonic, just_wake, NULL);
    arm_alarm(chores, next.realtime);
    arm_probe(chores);

    const Batch *oldest = LIST_FIRST(&chores->core->finished, Batch, link);
    if (oldest && chores->keep_history > 0 && !timer_is_started(&chores->expiry))
        arm_expiry(chores, MIN(time_left(chores, oldest), chores->keep_history));
}
