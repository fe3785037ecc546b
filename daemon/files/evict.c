/* Evicts results, on request or when they exceed `result-quota`.
 *
 * A result's descriptor that a client holds carries a shared lock, which outlives the daemon. So
 * there are three steps: ask the core whether the result may go, try the lock on a thread, and ask
 * the core again. */

#include <fcntl.h>
#include <sys/file.h>

#include "daemon/core/result.h"
#include "daemon/files/data-private.h"
#include "daemon/history/load.h"

#define SHORTEST_PAUSE (50 * USEC_PER_MSEC)
#define LONGEST_PAUSE (5 * USEC_PER_SEC)
#define PAUSE_PER_SEARCH 50 /* so that searching takes a fiftieth of the loop's time at most */

typedef struct Candidate {
    uid_t uid;
    FileKey key;
    usec_t used_at;
    bool heeds_lock, locked;
} Candidate;

typedef struct Eviction {
    Data *data;
    VECTOR(Candidate) candidates;
    Ids evicted, spared;
    DataEvicted done; /* NULL for an eviction that the quota caused */
    void *userdata;
    usec_t searched_for;
    Hold hold; /* on the candidates of the quota */
} Eviction;

static bool may_go(const Data *data, const Task *task, bool on_request) {
    return (!result_guard(task) || (on_request && result_is_disposable(task))) &&
           !data_is_opening(data, task_id(task));
}

static void add_candidate(Eviction *eviction, const Task *task) {
    const Result *result = task_result(task);
    /* A client may well have a temporary result mapped as it gives it up. */
    bool heeds_lock = !result->embedded && !(eviction->done && task_batch(task)->temporary);
    VECTOR_PUSH(&eviction->candidates, (Candidate){.uid = task_batch(task)->owner->uid,
                                                   .key = {task_id(task), task->n_attempts},
                                                   .used_at = result->used_at,
                                                   .heeds_lock = heeds_lock});
}

static bool is_locked(const Data *data, const Candidate *candidate) {
    const UserFolder user_folder = data_user_folder_of_user(data, candidate->uid);
    _cleanup_free_ char *path = user_folder_path(&user_folder, FILE_RESULT, candidate->key);
    USER_FOLDER_ENTER(&user_folder);
    _cleanup_close_ int fd = user_folder_open(&user_folder, path, O_RDONLY);
    /* On NFS an exclusive lock needs a descriptor for writing, so nothing can be learnt there. */
    return fd < 0 ? fd == -EMFILE || fd == -ENFILE
                  : flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

static uint64_t excess(const Data *data) {
    uint64_t quota = data->config.settings->result_quota;
    return quota > 0 ? saturating_sub(core_result_bytes(data->core), quota) : 0;
}

static void on_thread(void *userdata) {
    Eviction *eviction = userdata;
    for (size_t i = 0; i < eviction->candidates.n; i++) {
        Candidate *candidate = &eviction->candidates.items[i];
        candidate->locked = atomic_load(&eviction->data->closing) ||
                            (candidate->heeds_lock && is_locked(eviction->data, candidate));
    }
}

static void decide(Eviction *eviction, const Candidate *candidate) {
    Data *data = eviction->data;
    Task *task = core_find(data->core, candidate->key.id);
    const Result *result = task ? task_result(task) : NULL;
    if (!result || result->gone || (!eviction->done && excess(data) == 0))
        return;

    if (candidate->locked || result->used_at != candidate->used_at ||
        task->n_attempts != candidate->key.attempt || !may_go(data, task, eviction->done != NULL)) {
        ids_add(&eviction->spared, candidate->key.id);
        return;
    }
    core_result_gone(data->core, task);
    ids_add(&eviction->evicted, candidate->key.id);
}

static void on_pause_over(void *userdata) {
    evict_over_quota(userdata);
}

/* Marks the spared results as recently used, so that the next search tries others. The daemon is
 * not told when a client closes a descriptor, so while the quota is exceeded the search is
 * repeated, at growing intervals. */
static void conclude_quota(const Eviction *eviction) {
    Data *data = eviction->data;
    TASK_FOREACH (task, data->core, &eviction->spared)
        core_result_used(data->core, task);

    data->quota_busy = false;
    bool in_vain = eviction->evicted.n == 0;
    data->quota_pause =
        in_vain ? MIN(MAX(2 * data->quota_pause, SHORTEST_PAUSE), LONGEST_PAUSE) : 0;
    usec_t delay = MAX(data->quota_pause, eviction->searched_for * PAUSE_PER_SEARCH);
    if (excess(data) > 0)
        timer_start(&data->quota_timer, data->config.loop, clock_now(CLOCK_MONOTONIC) + delay,
                    on_pause_over, data);
}

static void on_loop(void *userdata) {
    Eviction *eviction = userdata;
    for (size_t i = 0; i < eviction->candidates.n; i++)
        decide(eviction, &eviction->candidates.items[i]);
    ids_normalize(&eviction->evicted);
    ids_normalize(&eviction->spared);
    if (eviction->done)
        eviction->done(eviction->userdata, &eviction->evicted, &eviction->spared);
    else if (!atomic_load(&eviction->data->closing))
        conclude_quota(eviction);

    hold_clear(eviction->data->core, &eviction->hold);
    free(eviction->candidates.items);
    ids_clear(&eviction->evicted);
    ids_clear(&eviction->spared);
    free(eviction);
}

void data_evict(Data *data, const Ids *ids, DataEvicted done, void *userdata) {
    Eviction *eviction = xnew(Eviction);
    *eviction = (Eviction){.data = data, .done = done, .userdata = userdata};
    TASK_FOREACH (task, data->core, ids) {
        if (!task_result(task) || task_result(task)->gone)
            continue;
        if (may_go(data, task, true))
            add_candidate(eviction, task);
        else
            ids_add(&eviction->spared, task_id(task));
    }
    workers_run_for(data->quick,
                    eviction->candidates.n > 0 ? eviction->candidates.items[0].uid : WORK_OF_NOBODY,
                    on_thread, on_loop, eviction);
}

static void search(Data *data, bool may_load);

static void on_loaded(void *userdata, int r) {
    Data *data = userdata;
    data->quota_busy = false;
    if (r >= 0)
        search(data, false);
    else if (r != -ERROR_STOPPED)
        timer_start(&data->quota_timer, data->config.loop,
                    clock_now(CLOCK_MONOTONIC) + LONGEST_PAUSE, on_pause_over, data);
}

/* Takes the least recently used results first. Where an archived one may be next, that is loaded.
 */
static void search(Data *data, bool may_load) {
    Core *core = data->core;
    uint64_t wanted = excess(data);
    usec_t began = clock_now(CLOCK_MONOTONIC), horizon = core->archive.oldest_use ?: USEC_INFINITY;
    _cleanup_ids_ Ids ids = {0};
    LIST_FOREACH (result, &core->results, Result, link) {
        if (wanted == 0 || result->used_at > horizon)
            break;
        if (result->size == 0 || !may_go(data, result->task, false))
            continue;
        ids_add(&ids, task_id(result->task));
        wanted = saturating_sub(wanted, result->size);
    }

    data->quota_busy = true;
    if (ids.n == 0 && horizon != USEC_INFINITY && may_load) {
        int r = history_load_least_used(data->history,
                                        (Completion){.done = on_loaded, .userdata = data});
        if (r != HISTORY_PENDING)
            on_loaded(data, r);
        return;
    }
    Eviction *eviction = xnew(Eviction);
    eviction->data = data;
    TASK_FOREACH (task, core, &ids)
        add_candidate(eviction, task);
    hold_set(core, &eviction->hold, &ids);
    eviction->searched_for = clock_now(CLOCK_MONOTONIC) - began;
    workers_run(data->quick, on_thread, on_loop, eviction);
}

void evict_over_quota(Data *data) {
    const Core *core = data->core;
    if (excess(data) == 0)
        data->quota_pause = 0;
    else if (!data->quota_busy && !timer_is_started(&data->quota_timer) &&
             (!list_is_empty(&core->results) || core->archive.oldest_use > 0))
        search(data, true);
}
