#include "daemon/store/load.h"

#include "daemon/core/idempotency.h"
#include "daemon/core/restore.h"
#include "daemon/core/spec.h"
#include "daemon/core/stored-row.h"

#define MAX_GROUPS 65536 /* the kernel's */

typedef struct Loader {
    Database *db;
    Core *core;
    VECTOR(Environment *) environments; /* by id */
} Loader;

static int read_dict(Value value, Dict *ret) {
    return dict_view(value.data, value.size, ret);
}

static int read_ids(Value value, Ids *ids) {
    Dict holder;
    int r = read_dict(value, &holder);
    if (r >= 0)
        dict_get_ids(&holder, "ids", ids);
    return r;
}

static bool ends_with_nul(Value value) {
    return value.size > 0 && ((const char *)value.data)[value.size - 1] == '\0';
}

static int load_environment(void *userdata, const Value *row) {
    Loader *loader = userdata;
    if (row[0].number == 0 || (row[1].size > 0 && !ends_with_nul(row[1])))
        return -EBADMSG;
    Environment *environment =
        environment_intern(loader->core, (StringList){row[1].data, row[1].size}, row[0].number);
    VECTOR_PUSH(&loader->environments, environment);
    return environment->id == row[0].number ? 0 : -EBADMSG;
}

static int compare_with_environment(const void *id, const void *item) {
    return CMP(*(const uint64_t *)id, (*(Environment *const *)item)->id);
}

static Environment *find_environment(const Loader *loader, uint64_t id) {
    if (loader->environments.n == 0)
        return NULL;
    Environment **found = bsearch(&id, loader->environments.items, loader->environments.n,
                                  sizeof(Environment *), compare_with_environment);
    return found ? *found : NULL;
}

static int load_batch(void *userdata, const Value *row) {
    Loader *loader = userdata;
    Environment *environment = find_environment(loader, row[8].number);
    _cleanup_ids_ Ids gids = {0};
    Dict options, record;
    if (!environment || read_ids(row[4], &gids) < 0 || ids_count(&gids) > MAX_GROUPS ||
        read_dict(row[11], &options) < 0 || read_dict(row[12], &record) < 0)
        return -EBADMSG;

    _cleanup_vector_ VECTOR(gid_t) groups = {0};
    IDS_FOREACH (gid, &gids)
        VECTOR_PUSH(&groups, (gid_t)gid);
    const BatchPlan plan = {
        .first = row[0].number,
        .n_tasks = (uint32_t)row[1].number,
        .credentials = {(uid_t)row[2].number, (gid_t)row[3].number, groups.items, groups.n},
        .submitted_at = row[5].number,
        .parent = row[6].number,
        .depth = (uint32_t)row[7].number,
        .environment = environment,
        .options = &options,
        .record = &record,
    };
    Batch *batch;
    return core_restore_batch(loader->core, &plan, (uint32_t)row[9].number, row[10].number, &batch);
}

static Batch *find_batch(const Loader *loader, TaskId id) {
    const Task *task = core_find(loader->core, id);
    return task ? task_batch(task) : NULL;
}

static int load_batch_update(void *userdata, const Value *row) {
    Batch *batch = find_batch(userdata, row[0].number);
    if (!batch)
        return -EBADMSG;
    core_restore_batch_update(batch, (uint32_t)row[1].number, row[2].number);
    return 0;
}

static int load_spec(void *userdata, const Value *row) {
    Loader *loader = userdata;
    Batch *batch = find_batch(loader, row[0].number);
    Dict options;
    if (!batch || batch->specs.n != row[1].number || read_dict(row[2], &options) < 0)
        return -EBADMSG;
    spec_new(loader->core, batch, &options);
    return 0;
}

static int stored_row_from_columns(const Value *columns, StoredRow *ret) {
    *ret = (StoredRow){
        .spec = (uint32_t)columns[STORED_ROW_SPEC].number,
        .state = (State)columns[STORED_ROW_STATE].number,
        .flags = (unsigned)columns[STORED_ROW_FLAGS].number,
        .n_attempts = (uint32_t)columns[STORED_ROW_ATTEMPTS].number,
        .n_failures = (uint32_t)columns[STORED_ROW_FAILURES].number,
        .cause = columns[STORED_ROW_CAUSE].number,
        .outcome.started_at = columns[STORED_ROW_STARTED_AT].number,
        .outcome.ended_at = columns[STORED_ROW_ENDED_AT].number,
        .outcome.exit_code = (int16_t)columns[STORED_ROW_EXIT_CODE].number,
        .outcome.signal = (uint8_t)columns[STORED_ROW_SIGNAL].number,
        .outcome.reason = (uint8_t)columns[STORED_ROW_REASON].number,
        .outcome.usage.cpu = columns[STORED_ROW_CPU].number,
        .outcome.usage.peak_memory = columns[STORED_ROW_PEAK_MEMORY].number,
    };
    Usage *usage = &ret->outcome.usage;
    for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++)
        usage->stalled_msec[pressure] = (uint32_t)columns[STORED_ROW_STALLED + pressure].number;
    for (Limit limit = 0; limit < LIMIT_ON_COUNT; limit++)
        usage->enforced[limit] = (uint8_t)(columns[STORED_ROW_ENFORCED].number >> (8 * limit));
    return read_dict(columns[STORED_ROW_MORE], &ret->more);
}

/* The first stored row that is loaded for a task wins. So the table of tasks is loaded before the
 * spans, and later spans before earlier ones. */
static int load_stored_row(Loader *loader, IdRange range, const Value *columns) {
    StoredRow stored_row;
    return stored_row_from_columns(columns, &stored_row)
               ?: core_restore_tasks(loader->core, range, &stored_row);
}

static int load_task(void *userdata, const Value *row) {
    return load_stored_row(userdata, (IdRange){row[0].number, row[0].number}, row + 1);
}

static int load_span(void *userdata, const Value *row) {
    Loader *loader = userdata;
    loader->db->next_span = MAX(loader->db->next_span, row[1].number + 1);
    return load_stored_row(loader, (IdRange){row[0].number, row[2].number}, row + 3);
}

static int load_driver(void *userdata, const Value *row) {
    Loader *loader = userdata;
    _cleanup_ids_ Ids tasks = {0};
    Dict process;
    if (row[0].number == 0 || read_dict(row[2], &process) < 0 || read_ids(row[3], &tasks) < 0)
        return -EBADMSG;
    core_restore_driver(loader->core, row[0].number, (uid_t)row[1].number, &process, &tasks);
    return 0;
}

static int load_idempotency_record(void *userdata, const Value *row) {
    Loader *loader = userdata;
    Dict reply;
    if (!ends_with_nul(row[3]) || read_dict(row[4], &reply) < 0)
        return -EBADMSG;
    idempotency_log_add(loader->core->idempotency_log, row[1].number, (uid_t)row[2].number,
                        row[3].data, &reply);
    return 0;
}

static int load_owner(void *userdata, const Value *row) {
    Loader *loader = userdata;
    _cleanup_ids_ Ids last = {0};
    int r = read_ids(row[1], &last);
    if (r >= 0)
        core_restore_last_submit(loader->core, (uid_t)row[0].number, &last);
    return r;
}

static int load_settings(void *userdata, const Value *row) {
    const Loader *loader = userdata;
    Dict overrides;
    if (read_dict(row[5], &overrides) < 0)
        return -EBADMSG;
    if ((int64_t)row[0].number < 0) {
        extras_add(&loader->db->extras, -row[0].number, &overrides);
        return 0;
    }
    const StoredSettings stored = {
        .next_id = row[1].number,
        .next_driver = row[2].number,
        .drained = row[3].number,
        .halting = row[4].number,
        .overrides = overrides,
    };
    core_restore_settings(loader->core, &stored);
    return 0;
}

int database_load(Database *db, Core *core) {
    static int (*const loaders[TABLE_COUNT])(void *userdata, const Value *row) = {
        [TABLE_ENVIRONMENTS] = load_environment,
        [TABLE_BATCHES] = load_batch,
        [TABLE_BATCH_UPDATES] = load_batch_update,
        [TABLE_SPECS] = load_spec,
        [TABLE_TASKS] = load_task,
        [TABLE_SPANS] = load_span,
        [TABLE_DRIVERS] = load_driver,
        [TABLE_IDEMPOTENCY_LOG] = load_idempotency_record,
        [TABLE_OWNERS] = load_owner,
        [TABLE_SETTINGS] = load_settings,
    };
    Loader loader = {.db = db, .core = core};
    int r = 0;
    for (Table table = 0; r >= 0 && table < TABLE_COUNT; table++)
        if (loaders[table])
            r = database_scan(db, table, loaders[table], &loader);

    for (size_t i = 0; i < loader.environments.n; i++)
        environment_unref(core, loader.environments.items[i]);
    free(loader.environments.items);
    if (r >= 0)
        core_restore_finish(core);
    return r;
}
