/* `cgsched logs -f`. In each round it asks for the tasks' states, and prints what is new in their
 * logs. */
#include <poll.h>
#include <sys/resource.h>

#include "cli/logs/logs.h"
#include "cli/output/format.h"
#include "cli/output/message.h"

#define SHORTEST_SLEEP_MS 100
#define LONGEST_SLEEP_MS 2000
/* A round over many tasks loads the daemon too, so sleep this many times as long as it took. */
#define SLEEP_FACTOR 4
/* Left for the connections, and for the logs that are being opened. */
#define SPARE_DESCRIPTORS 32
/* A single task that has printed nothing for this long gets a hint. */
#define HINT_AFTER (10 * USEC_PER_SEC)
#define STARTED_STATES "running,cancelling,done,failed,cancelled"

typedef struct Rerun {
    uint64_t id;
    int64_t attempt;
} Rerun;

typedef struct Follower {
    Logs *logs;
    Ids unstarted;               /* tasks that have not started */
    VECTOR(Rerun) reruns;        /* those of `unstarted` that wait for a retry, sorted by id */
    VECTOR(TaskLogs *) followed; /* tasks that have started but not ended */
    rlim_t descriptor_limit;
} Follower;

static void follower_clear(Follower *follower) {
    for (size_t i = 0; i < follower->followed.n; i++)
        task_logs_free(follower->followed.items[i]);
    free(follower->followed.items);
    free(follower->reruns.items);
    ids_clear(&follower->unstarted);
}

/* Closes a task's logs if descriptors are running out; they are then reopened in each round.
 * Otherwise logs stay open, so that they can be read to the end even if the task is cleaned
 * away. */
static void release_descriptors(const Follower *follower, TaskLogs *task) {
    for (Log *log = task->of; log < task->of + MOST_STREAMS; log++)
        if (log->fd >= 0 && (rlim_t)log->fd + SPARE_DESCRIPTORS >= follower->descriptor_limit)
            safe_close(TAKE_FD(log->fd));
}

static bool is_open(const Logs *logs, const TaskLogs *task) {
    return task->of[0].fd >= 0 && (!logs->streams[1] || task->of[1].fd >= 0);
}

/* Prints what is new in a task's logs, going on to later attempts. Returns 1 once the task has
 * ended, 0 if it has not, or a negative errno. */
static int catch_up(Follower *follower, TaskLogs *task) {
    Logs *logs = follower->logs;
    for (int64_t attempt = task->of[0].attempt;; attempt++) {
        _cleanup_(log_clear) Log latest = LOG_OF(task->of[0].id);
        int r = log_open(&latest, logs->invocation->client, logs->streams[0], logs->attempt);
        bool superseded = r >= 0 && latest.attempt > attempt;
        if (r >= 0 && attempt <= latest.attempt && (superseded || !is_open(logs, task)))
            r = logs_open(logs, task, attempt);
        superseded &= r >= 0;
        bool ended = r == -ENOENT || (r >= 0 && state_has_ended(latest.state));
        logs_print(logs, task, superseded || ended);
        if (ended && !superseded)
            logs_hint(logs, task, latest.state);
        if (r == -ENOENT && !is_open(logs, task))
            message("task %" PRIu64 " was cleaned away, so the end of its log may be missing",
                    latest.id);
        release_descriptors(follower, task);
        if (!superseded)
            return ended ? 1 : r == -ENOTCONN ? 0 : r;

        /* The next attempt goes on in an appended file, so that keeps its offset. */
        for (size_t i = 0; i < MOST_STREAMS; i++)
            if (!task->of[i].appended)
                log_clear(&task->of[i]);
        task->of[0].attempt = attempt + 1;
    }
}

/* Takes ownership of `task`. */
static int start_following(Follower *follower, TaskLogs *task) {
    int r = catch_up(follower, task);
    if (r == 0)
        VECTOR_PUSH(&follower->followed, task);
    else
        task_logs_free(task);
    return MIN(r, 0);
}

/* At the start, files each selected task under `unstarted` or `followed`. */
static int take_task(const cgsched_record *record, void *userdata) {
    Follower *follower = userdata;
    if (task_elapsed(record) < 0 && !state_has_ended(task_state(record))) {
        Rerun rerun = {task_id(record), cgsched_record_int(record, "attempt", 1)};
        ids_add(&follower->unstarted, rerun.id);
        if (rerun.attempt > 1)
            VECTOR_PUSH(&follower->reruns, rerun);
        return 0;
    }
    _cleanup_(task_logs_freep) TaskLogs *task = task_logs_new(task_id(record));
    int r = logs_open_at_tail(follower->logs, task);
    return r < 0 ? r : start_following(follower, TAKE_PTR(task));
}

static int compare_rerun(const void *id, const void *rerun) {
    return CMP(*(const uint64_t *)id, ((const Rerun *)rerun)->id);
}

/* Begins at the first attempt not yet shown, as several may have run between two rounds. */
static int follow_started(Follower *follower, uint64_t id) {
    TaskLogs *task = task_logs_new(id);
    const Rerun *rerun = follower->reruns.n == 0
                             ? NULL
                             : bsearch(&id, follower->reruns.items, follower->reruns.n,
                                       sizeof(Rerun), compare_rerun);
    task->of[0].attempt = follower->logs->attempt ?: rerun ? rerun->attempt : 1;
    return start_following(follower, task);
}

static int select_started(const Follower *follower, Ids *ids) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    _cleanup_record_ cgsched_record *reply = NULL;
    options_add_ids(request, "ids", &follower->unstarted);
    cgsched_options_set(request, "state", STARTED_STATES);
    cgsched_options_set_flag(request, "all-users", true);
    int r = cgsched_select(follower->logs->invocation->client, request, &reply);
    record_ids(reply, "ids", ids);
    return r;
}

static void ids_subtract(Ids *ids, const Ids *subset) {
    _cleanup_ids_ Ids before = TAKE(*ids, (Ids){0});
    for (size_t i = 0, j = 0; i < before.n; i++) {
        IdRange rest = before.ranges[i];
        for (; j < subset->n && subset->ranges[j].first <= rest.last; j++) {
            if (subset->ranges[j].first > rest.first)
                ids_add_range(ids, rest.first, subset->ranges[j].first - 1);
            rest.first = subset->ranges[j].last + 1;
        }
        if (rest.first <= rest.last)
            ids_add_range(ids, rest.first, rest.last);
    }
}

static int follow_round(Follower *follower) {
    for (size_t i = follower->followed.n; i-- > 0;) {
        int r = catch_up(follower, follower->followed.items[i]);
        if (r < 0)
            return r;
        if (r > 0) {
            task_logs_free(follower->followed.items[i]);
            follower->followed.items[i] = follower->followed.items[--follower->followed.n];
        }
    }

    _cleanup_ids_ Ids started = {0};
    int r = follower->unstarted.n > 0 ? select_started(follower, &started) : 0;
    ids_subtract(&follower->unstarted, &started);
    IDS_FOREACH (id, &started)
        if (r >= 0)
            r = follow_started(follower, id);
    fflush(stdout);
    return r == -ENOTCONN ? 0 : r;
}

/* Runs rounds until the future says that all tasks have ended. Only the future restarts a crashed
 * daemon, or waits for a stopped one: the rounds' own calls do not start a daemon. */
static int follow_until(Follower *follower, cgsched_future *future, bool is_single) {
    struct pollfd future_fd = {.fd = cgsched_future_fd(future), .events = POLLIN};
    usec_t hint_at = USEC_INFINITY;
    while (future_fd.fd >= 0) {
        int ended = cgsched_future_check(future, NULL);
        cgsched_set_autostart(follower->logs->invocation->client, ended > 0);
        usec_t began = clock_now(CLOCK_MONOTONIC);
        int r = follow_round(follower);
        if (r < 0 || output_has_failed() || ended > 0)
            return r;
        if (ended < 0)
            return cgsched_future_check(future, NULL);

        if (follower->followed.n > 0 && TAKE(is_single, false))
            hint_at = began + HINT_AFTER;
        if (follower->followed.n > 0 && began >= hint_at) {
            logs_hint(follower->logs, follower->followed.items[0], STATE_RUNNING);
            hint_at = USEC_INFINITY;
        }
        usec_t rest = (clock_now(CLOCK_MONOTONIC) - began) * SLEEP_FACTOR / USEC_PER_MSEC;
        poll(&future_fd, 1, (int)MIN(MAX(rest, SHORTEST_SLEEP_MS), LONGEST_SLEEP_MS));
    }
    return future_fd.fd;
}

int logs_follow(Logs *logs, const Ids *ids) {
    cgsched_client *client = logs->invocation->client;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    _cleanup_(follower_clear)
        Follower follower = {.logs = logs, .descriptor_limit = limit.rlim_cur};
    _cleanup_options_ cgsched_options *selection = xoptions(NULL);
    _cleanup_future_ cgsched_future *future = NULL;
    options_add_ids(selection, "ids", ids);
    cgsched_options_set_flag(selection, "all-users", true);
    int r = cgsched_future_new(client, selection, &future);
    cgsched_options_set_strings(selection, "fields",
                                (char *[]){"id", "state", "attempt", "started_at", NULL});
    if (r < 0 || (r = cgsched_list_each(client, selection, take_task, &follower)) < 0)
        return r;
    return follow_until(&follower, future, ids_count(ids) == 1);
}
