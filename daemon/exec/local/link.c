#include "daemon/exec/local/link.h"

#include "base/crash.h"
#include "base/log.h"
#include "daemon/exec/local/advance.h"
#include "daemon/exec/local/delay.h"
#include "daemon/exec/local/limits.h"
#include "daemon/exec/local/prefetch.h"
#include "daemon/exec/local/requests.h"
#include "daemon/exec/local/run.h"
#include "daemon/loop/fd-reserve.h"

#define FIRST_RECONNECT (50 * USEC_PER_MSEC)

static void reconnect(void *userdata);

static void read_exit(Run *run, const Dict *state) {
    const char *subject = dict_get_string(state, "subject");
    run->exit = (Exit){
        .known = true,
        .status = (int)dict_get_int(state, "status", 0),
        .at = dict_get_uint(state, "ended_at", 0),
        .empty = dict_get_bool(state, "empty"),
        .io = {dict_get_uint(state, "read_bytes", 0), dict_get_uint(state, "written_bytes", 0)},
        .failed_step = (StartStep)dict_get_int(state, "step", STEP_NONE),
        .cause = (int)dict_get_int(state, "errno", 0),
        .subject = subject ? xstrdup(subject) : NULL,
    };
    run->largest_rss = dict_get_uint(state, "peak_memory", 0);
}

static void read_state(Local *local, Message *message) {
    const Dict *state = &message->dict;
    const char *name = dict_get_string(state, "name");
    if (!name || strlen(name) >= KEEPER_NAME_SIZE)
        return;
    Run *run = run_find(local, name);
    if (!run)
        run = run_new(local, dict_get_string(state, "cgroup") ?: name, PHASE_SENT);
    run->known_to_keeper = true;
    if (run->phase >= PHASE_DRAINING)
        return;

    run->pid = (pid_t)dict_get_int(state, "pid", 0);
    run->started = (Instant){dict_get_uint(state, "started_monotonic", 0),
                             dict_get_uint(state, "started_at", 0)};
    if (dict_has(state, "pidfd") && fd_reserve_allows(FD_USE_OPTIONAL))
        run_keep_pidfd(run, message_take_fd(message, "pidfd"));
    bool wants_held = !run->announced && (run->adopted || !run->attempt);
    for (int i = 0; i < START_HELD && wants_held; i++)
        if (run->held[i] < 0)
            run->held[i] = message_take_fd(message, KEEPER_HELD_KEY(i));

    bool ended = dict_has(state, "status");
    if (ended) {
        read_exit(run, state);
        prefetch_on_ended(run, state);
        crash_point("local-after-exit");
    } else
        crash_point("local-after-started");
    run_enter(run, ended ? PHASE_DRAINING : PHASE_RUNNING);
    run_advance(run);
}

/* The runs that the keeper did not report have no keeper. */
static void mark_unreported_runs(Local *local) {
    LIST_FOREACH (run, &local->runs, Run, link)
        if (!run->known_to_keeper && run->phase <= PHASE_RUNNING) {
            run_enter(run, PHASE_UNKNOWN);
            run_advance(run);
        }
}

static void read_message(Local *local, Message *message) {
    const char *op = dict_get_string(&message->dict, "op");
    if (op && streq(op, KEEPER_STATE))
        read_state(local, message);
    else if (op && streq(op, KEEPER_RECALLED))
        prefetch_on_recalled(local, &message->dict);
    else if (op && streq(op, KEEPER_READY)) {
        mark_unreported_runs(local);
        local->ready = true;
        delay_resume(local);
    }
    message_clear(message);
}

static int read_messages(Local *local) {
    Message message;
    int r;
    while ((r = channel_next(local->channel, &message)) > 0)
        read_message(local, &message);
    return r;
}

static void hang_up(Local *local) {
    watch_stop(&local->watch);
    timer_stop(&local->lazy_flush);
    channel_free(TAKE_PTR(local->channel));
    local->ready = false;
    local->keeper_pid = 0;
}

static void lose(Local *local, int cause) {
    log_warning("lost the keeper (pid %d): %s", local->keeper_pid, strerror(-cause));
    hang_up(local);
    LIST_FOREACH (run, &local->runs, Run, link)
        run->known_to_keeper = false;
    /* A connection that is lost again and again is retried ever less often. */
    if (clock_now(CLOCK_MONOTONIC) - local->connected_at > USEC_PER_SEC)
        local->reconnect.wait = 0;
    backoff_start(&local->reconnect, local->config.loop, USEC_PER_MSEC, reconnect, local);
}

static void on_socket(void *userdata, unsigned revents) {
    Local *local = userdata;
    if (revents & POLLOUT)
        requests_write(local);
    int r = revents & ~(unsigned)POLLOUT ? channel_receive(local->channel) : -EAGAIN;
    if (r >= 0)
        r = read_messages(local);
    if (r < 0 && r != -EAGAIN)
        lose(local, r);
}

static void take_connection(Local *local) {
    TaskRoot *root = TAKE_PTR(local->connector.root);
    if (local->root && local->root->identity == root->identity)
        task_root_free(root);
    else {
        task_root_free(TAKE(local->root, root));
        local->confining =
            !root->no_cgroups && gpus_can_confine(local->config.gpus, root->proctrack.fd);
        limits_cap_pool(local);
    }
    local->channel = TAKE_PTR(local->connector.channel);
    local->keeper_pid = local->connector.pid;
    local->can_prefetch = local->connector.can_prefetch;
    local->passes_cores = local->connector.passes_cores;
    local->has_user_cgroups = local->config.shared && !local->connector.is_outdated;
    local->connected_at = clock_now(CLOCK_MONOTONIC);
    watch_start(&local->watch, local->config.loop, channel_fd(local->channel), POLLIN, on_socket,
                local);
}

static void connect_on_worker(void *userdata) {
    Local *local = userdata;
    local->connect_result = connect_to_keeper(&local->connector);
}

static void on_connected(void *userdata) {
    Local *local = userdata;
    if (local->closing)
        return;
    if (local->connect_result >= 0) {
        take_connection(local);
        local->complained = false;
        int r = read_messages(local);
        if (r < 0)
            lose(local, r);
        return;
    }

    if (!TAKE(local->complained, true))
        log_error("%s; will keep trying", local->connector.error.message);
    if (local->connector.old_keeper_gone)
        mark_unreported_runs(local);
    backoff_start(&local->reconnect, local->config.loop, FIRST_RECONNECT, reconnect, local);
}

static void reconnect(void *userdata) {
    Local *local = userdata;
    workers_run(local->connect_worker, connect_on_worker, on_connected, local);
}

int link_open(Local *local, Error *error) {
    int r = connect_to_keeper(&local->connector);
    if (r < 0) {
        *error = local->connector.error;
        return r;
    }
    take_connection(local);
    for (Message message; r >= 0 && !local->ready;)
        if ((r = channel_wait(local->channel, KEEPER_PATIENCE_MSEC, &message)) >= 0)
            read_message(local, &message);
    /* Messages that followed the "ready" were read from the socket with it, so no poll would
     * announce them. */
    if (r >= 0)
        r = read_messages(local);
    if (r < 0)
        lose(local, r);
    return 0;
}

void link_close(Local *local) {
    local->closing = true;
    timer_stop(&local->reconnect.timer);
    if (local->connect_worker)
        workers_free(TAKE_PTR(local->connect_worker));
    if (local->channel)
        (void)channel_flush(local->channel);
    hang_up(local);
    channel_free(TAKE_PTR(local->connector.channel));
    task_root_free(TAKE_PTR(local->connector.root));
}
