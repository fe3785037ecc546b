/* The methods that make one batch. */

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/text.h"
#include "daemon/bus/drivers.h"
#include "daemon/bus/methods/methods.h"
#include "daemon/bus/submitter.h"
#include "daemon/bus/warnings.h"
#include "daemon/core/batch.h"
#include "daemon/core/expansion.h"
#include "daemon/core/graph.h"
#include "daemon/core/key.h"
#include "daemon/core/submit.h"

#define LARGE_SWEEP 65536 /* tasks */
#define POOL_IDLE (10 * USEC_PER_SEC)

/* Reads the sweep's values from "rows-fd". It must be a sealed memfd, as reading any other file
 * could block. */
static int read_rows(Call *call, Dict *request) {
    Error *error = &call->error;
    int fd = (int)dict_get_int(request, "rows-fd", -1);
    if (fd < 0)
        return 0;

    const int needed = F_SEAL_WRITE | F_SEAL_SHRINK;
    int seals = fcntl(fd, F_GET_SEALS);
    struct stat status;
    if (seals < 0 || (seals & needed) != needed || fstat(fd, &status) < 0 ||
        dict_has(request, "rows"))
        return error_set(error, ERROR_INVALID, "rows-fd: give a sealed memfd, and no other rows");
    if (status.st_size > LIMIT_ROWS_BYTES)
        return error_set(error, ERROR_LIMIT, "the sweep's values are too large: the limit is %s",
                         format_size(LIMIT_ROWS_BYTES).text);

    size_t size = (size_t)status.st_size;
    int r = call_check_size(call, size);
    if (r < 0)
        return r;
    char *rows = size > 0 ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    if (rows == MAP_FAILED)
        return error_set_errno(error, errno, "cannot read the sweep's values");
    bool terminated = size == 0 || rows[size - 1] == '\0';
    if (terminated)
        dict_add_list(request, "rows", (StringList){rows, size});
    if (rows)
        munmap(rows, size);
    must(dict_status(request));
    return terminated ? 0 : error_set(error, ERROR_INVALID, "rows-fd: the last value has no NUL");
}

int submit_prepare(Call *call, Dict *request, Needs *needs) {
    int r = read_rows(call, request);
    if (r < 0)
        return r;
    for (EdgeKind kind = 0; kind < EDGE_KIND_COUNT; kind++)
        graph_add_named(request, kind, &needs->ids);

    /* A sweep that is not valid is refused when it is staged. */
    _cleanup_(sweep_clear) Sweep sweep = {0};
    const char *key = dict_get_string(request, "key");
    if (!key || sweep_init(&sweep, request, NULL) < 0)
        return 0;
    uint64_t added = expansion_most_added(&sweep, request, (const char *[]){"key", NULL});
    if (added > LIMIT_FILLED_BYTES ||
        (added > LIMIT_LABEL_BYTES && expansion_check_label(&sweep, request, "key", NULL) < 0))
        return 0;
    if (needs->keys.n + sweep.n_rows > LIMIT_REQUEST_TASKS)
        return error_set(&call->error, ERROR_LIMIT,
                         "too many tasks for one request: the limit is %d", LIMIT_REQUEST_TASKS);
    for (uint64_t row = 0; row < MAX(sweep.n_rows, 1); row++)
        VECTOR_PUSH(&needs->keys, key_hash(call->caller.credentials.uid, &sweep, row, key));
    return 0;
}

int submit_stage(Call *call, Dict *request, Ids *ids) {
    int r = submitter_add_options(call, request);
    if (r < 0)
        return r;

    TaskId first = call->core->next_id;
    r = core_stage(call->core, &call->caller, request, ids, &call->error);
    if (r >= 0)
        warnings_for_submit(call, request, first, ids);
    return r;
}

int submit_find_driver(Call *call, Driver **ret) {
    uint64_t id = dict_get_uint(&call->request, "driver", 0);
    *ret = id > 0 ? core_find_driver(call->core, id) : NULL;
    if (id > 0 && (!*ret || (*ret)->uid != call->caller.credentials.uid))
        return error_set(&call->error, ERROR_INVALID,
                         "driver %" PRIu64 " has ended, or is not yours\n"
                         "to submit outside its scope, unset CGSCHED_DRIVER",
                         id);
    return 0;
}

void submit_commit(Call *call, Driver *driver, const Ids *ids) {
    Core *core = call->core;
    if (core->n_staged > 0)
        ids_add_range(&call->added, core->batches.items[core->batches.n - core->n_staged]->first,
                      core->next_id - 1);
    if (driver)
        core_driver_adopt_staged(core, driver);
    core_commit_staged(core, &call->caller, ids);
}

static int attach_again(Call *call, const Task *task) {
    if (!task || !task_batch(task)->foreground || task_batch(task)->attached ||
        task_has_ended(task))
        return 0;
    Foreground *foreground;
    int r = foreground_new(&call->request, &call->peer->owner->ledger, &foreground, &call->error);
    if (r >= 0)
        foreground_attach(call->server, foreground, task_batch(task), 0);
    return r;
}

/* A foreground task gets a driver of its own, so that it ends with its client. It also belongs to
 * `scope`, the driver that the request names, if any. */
static int commit_foreground(Call *call, Driver *scope) {
    _cleanup_(foreground_freep) Foreground *foreground = NULL;
    Core *core = call->core;
    Driver *client;
    int r;
    if ((r = foreground_new(&call->request, &call->peer->owner->ledger, &foreground,
                            &call->error)) < 0 ||
        (r = driver_begin(call->server, call->peer, &client, &call->error)) < 0) {
        core_drop_staged(core);
        return r;
    }
    core_driver_adopt_staged(core, client);
    client->may_have_temporary = false; /* it ends with the task, whose result is for `scope` */
    submit_commit(call, scope, &call->ids);
    foreground_attach(call->server, TAKE_PTR(foreground), core->batches.items[core->batches.n - 1],
                      client->id);
    return 0;
}

/* "new" lists the sweep's rows, counted from 1, that would get a new task: those whose key matches
 * no existing task. */
static void describe_dry_run(Call *call, TaskId first) {
    _cleanup_ids_ Ids rows = {0};
    uint64_t row = 1;
    for (size_t i = 0; i < call->ids.n; i++) {
        IdRange range = call->ids.ranges[i];
        if (range.last >= first)
            ids_add_range(&rows, row + saturating_sub(first, range.first),
                          row + range.last - range.first);
        row += range.last - range.first + 1;
    }
    dict_add_uint(&call->reply, "count", ids_count(&call->ids));
    dict_add_ids(&call->reply, "new", &rows);
}

static int submit(Call *call) {
    const Dict *request = &call->request;
    if (call_is_repeat(call)) {
        dict_get_ids(&call->reply, "ids", &call->ids);
        return attach_again(call,
                            call->ids.n ? core_find(call->core, call->ids.ranges[0].first) : NULL);
    }

    bool foreground = dict_get_bool(request, "foreground");
    _cleanup_dict_ Dict descriptors = {0};
    options_extract(request, OPTIONS_STDIO, &descriptors);
    if (!foreground && descriptors.bytes.size > 0)
        return error_set(&call->error, ERROR_INVALID, "only a foreground task takes descriptors");

    TaskId first = call->core->next_id;
    Driver *driver;
    int r;
    if ((r = submit_find_driver(call, &driver)) < 0 ||
        (r = store_check_room(call->server->with.store, request->bytes.size, &call->error)) < 0 ||
        (r = submit_stage(call, &call->request, &call->ids)) < 0)
        return r;
    if (dict_get_bool(request, "dry-run")) {
        describe_dry_run(call, first);
        core_drop_staged(call->core);
        return CALL_DONE;
    }

    if (!foreground)
        submit_commit(call, driver, &call->ids);
    else if ((r = commit_foreground(call, driver)) < 0)
        return r;
    core_settle(call->core);
    dict_add_ids(&call->reply, "ids", &call->ids);
    call_record_reply(call);
    return CALL_DONE;
}

/* What a large sweep's submit has done on a thread. */
typedef struct Prepared {
    Task *tasks;
    uint64_t n_tasks;
} Prepared;

static void prepared_clear(Call *call) {
    free(((Prepared *)call->state)->tasks);
}

static int touch_tasks(Call *call) {
    Prepared *prepared = call->state;
    prepared->tasks = xcalloc(prepared->n_tasks, sizeof(Task));
    explicit_bzero(prepared->tasks, prepared->n_tasks * sizeof(Task)); /* not optimized away */
    return 0;
}

static int submit_prepared(Call *call) {
    Prepared *prepared = call->state;
    core_reserve_tasks(call->core, prepared->tasks, prepared->n_tasks);
    int r = submit(call);
    prepared->tasks = core_reserve_tasks(call->core, NULL, 0);
    return r;
}

static int submit_loaded(Call *call) {
    _cleanup_(sweep_clear) Sweep sweep = {0};
    if (dict_has(&call->request, "key") || sweep_init(&sweep, &call->request, NULL) < 0 ||
        sweep.n_rows < LARGE_SWEEP || sweep.n_rows > LIMIT_REQUEST_TASKS)
        return submit(call);
    ((Prepared *)call_new_state(call, sizeof(Prepared), prepared_clear))->n_tasks = sweep.n_rows;
    return call_on_thread(call, touch_tasks, submit_prepared);
}

int method_submit(Call *call) {
    _cleanup_(needs_clear) Needs needs = {0};
    return submit_prepare(call, &call->request, &needs) ?: call_load(call, &needs, submit_loaded);
}

int method_attach(Call *call) {
    return call_use_own_task(call, attach_again);
}

static int finish_put(Call *call) {
    const Task *task = core_find(call->core, call->ids.ranges[0].first);
    ids_clear(&call->added);
    return task && task->state != STATE_DONE ? fetch_error(call, task) : CALL_DONE;
}

static int wait_for_put(Call *call) {
    ids_add_all(&call->waiter.ids, &call->ids);
    return call_wait(call, finish_put);
}

/* A put is a foreground task without a command: the file is copied in as its result. */
int method_put(Call *call) {
    if (!dict_has(&call->request, "fd"))
        return error_set(&call->error, ERROR_INVALID, "the request has no 'fd'");
    uint64_t size;
    int r = call_is_repeat(call)
                ? 0
                : data_check_copy(call->peer->owner, (int)dict_get_int(&call->request, "fd", -1),
                                  &size, &call->error);
    if (r < 0)
        return r;
    dict_add_bool(&call->request, "put", true);
    dict_add_bool(&call->request, "foreground", true);
    r = submit(call);
    if (r < 0)
        return r;
    if (call->ids.n == 0)
        return error_set(&call->error, ERROR_INVALID, "the token is another request's");
    return call_load_ids(call, &call->ids, 0,
                         wait_for_put); /* if this is a repeat, it may be archived */
}

/* A worker pool has only a command and labels. */
static int settle_pool(Dict *request, Error *error) {
    static const char *const allowed[] = {
        "actor", "pool",   "protocol", "idle",   "argv",        "shell",      "bash",
        "cwd",   "folder", "umask",    "env",    "environ",     "unbuffered", "name",
        "group", "token",  "driver",   "detach", "max-running", "dry-run",    NULL};
    DICT_FOREACH (entry, request)
        if (text_index(allowed, entry.key) < 0)
            return error_set(
                error, ERROR_INVALID,
                "a worker pool cannot have the option '%s'\n"
                "its workers start as they are needed, and each call has its own limits",
                entry.key);
    if (!streq(dict_get_string(request, "protocol") ?: "task", "task"))
        return error_set(error, ERROR_INVALID, "a worker pool's protocol can only be 'task'");
    if (!dict_has(request, "protocol"))
        dict_add_string(request, "protocol", "task");
    if (!dict_has(request, "idle"))
        dict_add_uint(request, "idle", POOL_IDLE);
    return 0;
}

int method_start_actor(Call *call) {
    static const char *const refused[] = {"foreground", "key", "pure", "output", "retries", NULL};
    Dict *request = &call->request;
    if (!dict_has(request, "actor"))
        return error_set(&call->error, ERROR_INVALID, "the actor has no name");
    for (const char *const *key = refused; *key; key++)
        if (dict_has(request, *key))
            return error_set(&call->error, ERROR_INVALID, "an actor cannot have the option '%s'",
                             *key);

    if (!dict_get_bool(request, "pool"))
        dict_remove(request, "pool");
    int r = dict_has(request, "pool") ? settle_pool(request, &call->error) : 0;
    if (r < 0)
        return r;

    if (!dict_has(request, "replicas"))
        dict_add_int(request, "replicas", MAX(dict_get_int(request, "min-replicas", 1), 1));
    _cleanup_free_ char *name = xstrdup(dict_get_string(request, "actor"));
    if (!dict_has(request, "name"))
        dict_add_string(request, "name", name);
    return method_submit(call);
}
