#include "daemon/store/load.h"

#include "daemon/core/idempotency.h"
#include "daemon/core/profiles.h"
#include "daemon/core/restore.h"
#include "daemon/store/archive.h"
#include "daemon/store/rows.h"

typedef struct Loader {
    Database *db;
    Core *core;
    Ids live;
    Environment *environment; /* the last batch's, which the next one often shares */
    StoredSettings next;      /* the counters from "totals" */
} Loader;

static int load_environment(Loader *loader, uint64_t id) {
    if (loader->environment && loader->environment->id == id)
        return 0;
    _cleanup_buffer_ Buffer list = {0};
    int r = database_read_environment(loader->db, id, &list);
    if (r < 0)
        return r;
    environment_unref(loader->core, loader->environment);
    loader->environment = environment_intern(loader->core, string_list_of(&list), id);
    return 0;
}

static int load_batch(void *userdata, const Value *row) {
    Loader *loader = userdata;
    _cleanup_(batch_row_clear) BatchRow stored;
    int r = batch_row_read(row, &stored) ?: load_environment(loader, stored.environment);
    if (r < 0)
        return r;
    Batch *batch;
    stored.plan.environment = loader->environment;
    r = core_restore_batch(loader->core, &stored.plan, stored.max_running, stored.notified, &batch);
    bool is_linked = false;
    if (r >= 0 && loader->core->archive.n_batches > 0)
        r = database_find_referrers(loader->db, batch, &is_linked);
    if (is_linked)
        core_restore_archived_referrers(batch);
    return r;
}

static Batch *find_batch(const Loader *loader, TaskId id) {
    const Task *task = core_find(loader->core, id);
    return task ? task_batch(task) : NULL;
}

static int load_batch_update(void *userdata, const Value *row) {
    return batch_apply_update(find_batch(userdata, row[0].number), row);
}

static int load_spec(void *userdata, const Value *row) {
    const Loader *loader = userdata;
    return batch_apply_spec(loader->core, find_batch(loader, row[0].number), row);
}

static int load_tasks(void *core, IdRange range, const StoredRow *row) {
    return core_restore_tasks(core, range, row);
}

static int load_live(void *userdata, const Value *row) {
    Loader *loader = userdata;
    if (row[0].number == 0 || row[0].number > row[1].number || row[1].number > TASK_ID_MAX)
        return -EBADMSG;
    ids_add_range(&loader->live, row[0].number, row[1].number);
    return 0;
}

/* All the batches come before any task, so that none seems idle for want of what refers to it. */
static int load_batches(Loader *loader) {
    Database *db = loader->db;
    if (loader->live.n == 0)
        return db->status;
    const IdRange *ranges = loader->live.ranges, *end = ranges + loader->live.n;
    for (const IdRange *range = ranges; range < end; range++) {
        DATABASE_SELECT(db, TABLE_BATCHES, load_batch, loader,
                        "WHERE first BETWEEN ? AND ? ORDER BY first", range->first, range->last);
        DATABASE_SELECT(db, TABLE_BATCH_UPDATES, load_batch_update, loader,
                        "WHERE batch BETWEEN ? AND ?", range->first, range->last);
        DATABASE_SELECT(db, TABLE_SPECS, load_spec, loader,
                        "WHERE batch BETWEEN ? AND ? ORDER BY batch, number", range->first,
                        range->last);
    }
    for (const IdRange *range = ranges; range < end; range++)
        database_read_tasks(db, range->first, *range, load_tasks, loader->core);
    if (db->status >= 0 && db->version > 1 && !core_has_all(loader->core, &loader->live))
        return database_fail(db, -EBADMSG, "one of its batches is missing");
    return db->status;
}

static int load_totals(void *userdata, const Value *row) {
    Loader *loader = userdata;
    const Archive archive = {
        .n_batches = row[1].number,
        .n_keyed = row[2].number,
        .n_in = {[STATE_DONE] = row[3].number,
                 [STATE_FAILED] = row[4].number,
                 [STATE_CANCELLED] = row[5].number},
        .result_bytes = row[6].number,
        .oldest_end = row[7].number,
        .newest_end = row[8].number,
        .oldest_use = row[9].number,
    };
    core_restore_archive(loader->core, &archive, row[11].number);
    loader->db->next_span = row[10].number;
    loader->next.next_id = row[12].number;
    return 0;
}

static int load_driver(void *userdata, const Value *row) {
    Loader *loader = userdata;
    _cleanup_ids_ Ids tasks = {0};
    Dict process;
    if (row[0].number == 0 || value_read_dict(row[2], &process) < 0 ||
        value_read_ids(row[3], &tasks) < 0)
        return -EBADMSG;
    core_restore_driver(loader->core, row[0].number, (uid_t)row[1].number, &process, &tasks);
    return 0;
}

static int load_idempotency_record(void *userdata, const Value *row) {
    Loader *loader = userdata;
    Dict reply;
    if (!value_ends_with_nul(row[3]) || value_read_dict(row[4], &reply) < 0)
        return -EBADMSG;
    idempotency_log_restore(loader->core->idempotency_log, row[0].number, row[1].number,
                            (uid_t)row[2].number, row[3].data, &reply);
    return 0;
}

static int load_owner(void *userdata, const Value *row) {
    Loader *loader = userdata;
    _cleanup_ids_ Ids last = {0};
    int r = value_read_ids(row[1], &last);
    if (r >= 0)
        core_restore_last_submit(loader->core, (uid_t)row[0].number, &last);
    return r;
}

static int load_profile(void *userdata, const Value *row) {
    Dict past;
    if (value_read_dict(row[2], &past) < 0)
        return -EBADMSG;
    profile_restore(((Loader *)userdata)->core, row[0].number, &past);
    return 0;
}

static int load_settings(void *userdata, const Value *row) {
    const Loader *loader = userdata;
    Dict overrides;
    if (value_read_dict(row[5], &overrides) < 0)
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
        .controls = overrides,
    };
    core_restore_settings(loader->core, &stored);
    return 0;
}

int database_load(Database *db, Core *core) {
    Loader loader = {.db = db, .core = core};
    db->status = 0;
    DATABASE_SELECT(db, TABLE_TOTALS, load_totals, &loader, "", 0);
    DATABASE_SELECT(db, TABLE_LIVE, load_live, &loader, "ORDER BY first", 0);
    if (db->version == 1) /* which archived nothing */
        ids_add_range(&loader.live, 1, TASK_ID_MAX);
    must(loader.live.failed ? -ENOMEM : 0);
    int r = load_batches(&loader);
    environment_unref(core, loader.environment);
    ids_clear(&loader.live);
    if (r < 0)
        return r;

    core_restore_settings(core, &loader.next);
    DATABASE_SELECT(db, TABLE_DRIVERS, load_driver, &loader, "ORDER BY id", 0);
    DATABASE_SELECT(db, TABLE_IDEMPOTENCY_LOG, load_idempotency_record, &loader, "ORDER BY number",
                    0);
    DATABASE_SELECT(db, TABLE_PROFILES, load_profile, &loader, "ORDER BY learnt_at", 0);
    DATABASE_SELECT(db, TABLE_OWNERS, load_owner, &loader, "", 0);
    DATABASE_SELECT(db, TABLE_SETTINGS, load_settings, &loader, "ORDER BY id", 0);
    if (db->status >= 0)
        core_restore_finish(core);
    return db->status;
}
