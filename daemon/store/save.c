#include "daemon/store/save.h"

#include "daemon/core/controls.h"
#include "daemon/core/idempotency.h"
#include "daemon/core/key.h"
#include "daemon/core/output.h"
#include "daemon/core/profiles.h"
#include "daemon/core/stored-row.h"
#include "daemon/store/archive.h"
#include "daemon/store/charges.h"

/* A span is one row for a range of tasks whose stored rows are equal. Shorter ranges get a row for
 * each task, which touches one page where a span touches two. */
#define SHORTEST_SPAN 8

static void save_new_batch(Database *db, const Batch *batch) {
    const Credentials *credentials = &batch->credentials;
    _cleanup_dict_ Dict holder = {0};
    _cleanup_ids_ Ids groups = {0};
    for (size_t i = 0; i < credentials->n_groups; i++)
        ids_add(&groups, credentials->groups[i]);

    const Value row[] = {
        NUMBER(batch->first),           NUMBER(batch->n_tasks),
        NUMBER(credentials->uid),       NUMBER(credentials->gid),
        value_of_ids(&groups, &holder), NUMBER(batch->submitted_at),
        NUMBER(batch->parent),          NUMBER(batch->depth),
        NUMBER(batch->environment->id), NUMBER(batch->max_running),
        NUMBER(batch->notified),        value_of_dict(&batch->specs.items[0]->options),
        value_of_dict(&batch->record)};
    database_put(db, TABLE_BATCHES, row, ELEMENTSOF(row));
    database_mark_live(db, batch);
}

static void save_batches(Database *db, const Core *core) {
    const Environment *saved = NULL; /* the steps of one request share theirs */
    LIST_FOREACH (batch, &core->dirty.batches, Batch, dirty) {
        const Environment *environment = batch->environment;
        if (!environment->stored && environment != saved) {
            DATABASE_PUT(db, TABLE_ENVIRONMENTS, NUMBER(environment->id),
                         value_of_bytes(environment->list.data, environment->list.size));
            saved = environment;
        }

        if (batch->stored)
            DATABASE_PUT(db, TABLE_BATCH_UPDATES, NUMBER(batch->first), NUMBER(batch->max_running),
                         NUMBER(batch->notified));
        else
            save_new_batch(db, batch);
        for (size_t i = MAX(batch->n_stored_specs, 1); i < batch->specs.n; i++)
            DATABASE_PUT(db, TABLE_SPECS, NUMBER(batch->first), NUMBER(i),
                         value_of_dict(&batch->specs.items[i]->options));
    }
}

static void stored_row_to_columns(const StoredRow *stored_row, Value *columns) {
    const Outcome *outcome = &stored_row->outcome;
    uint64_t enforced = 0;
    for (Limit limit = 0; limit < LIMIT_ON_COUNT; limit++)
        enforced |= (uint64_t)outcome->usage.enforced[limit] << (8 * limit);

    columns[STORED_ROW_SPEC] = NUMBER(stored_row->spec);
    columns[STORED_ROW_STATE] = NUMBER(stored_row->state);
    columns[STORED_ROW_FLAGS] = NUMBER(stored_row->flags);
    columns[STORED_ROW_ATTEMPTS] = NUMBER(stored_row->n_attempts);
    columns[STORED_ROW_FAILURES] = NUMBER(stored_row->n_failures);
    columns[STORED_ROW_CAUSE] = NUMBER(stored_row->cause);
    columns[STORED_ROW_STARTED_AT] = NUMBER(outcome->started_at);
    columns[STORED_ROW_ENDED_AT] = NUMBER(outcome->ended_at);
    columns[STORED_ROW_EXIT_CODE] = NUMBER(outcome->exit_code);
    columns[STORED_ROW_SIGNAL] = NUMBER(outcome->signal);
    columns[STORED_ROW_REASON] = NUMBER(outcome->reason);
    columns[STORED_ROW_CPU] = NUMBER(outcome->usage.cpu);
    columns[STORED_ROW_PEAK_MEMORY] = NUMBER(outcome->usage.peak_memory);
    for (Pressure pressure = 0; pressure < PRESSURE_COUNT; pressure++)
        columns[STORED_ROW_STALLED + pressure] = NUMBER(outcome->usage.stalled_msec[pressure]);
    columns[STORED_ROW_ENFORCED] = NUMBER(enforced);
    columns[STORED_ROW_MORE] = value_of_dict(&stored_row->more);
}

static bool columns_are_equal(const Value *a, const Value *b) {
    for (size_t i = 0; i < STORED_ROW_MORE; i++)
        if (a[i].number != b[i].number)
            return false;
    return a[STORED_ROW_MORE].size == b[STORED_ROW_MORE].size &&
           memcmp(a[STORED_ROW_MORE].data, b[STORED_ROW_MORE].data, a[STORED_ROW_MORE].size) == 0;
}

/* A task's own row overrides every span, and a span overrides earlier spans. `row` has three unused
 * columns, for the key, before those of the stored row. */
static void save_equal_tasks(Database *db, IdRange range, Value *row) {
    if (range.last - range.first + 1 < SHORTEST_SPAN) {
        for (TaskId id = range.first; id <= range.last; id++) {
            row[2] = NUMBER(id);
            database_put(db, TABLE_TASKS, row + 2, 1 + STORED_ROW_COLUMNS);
        }
        return;
    }

    database_delete(db, TABLE_TASKS, range.first, range.last);
    database_delete_spans(db, range);
    row[0] = NUMBER(range.first);
    row[1] = NUMBER(db->next_span++);
    row[2] = NUMBER(range.last);
    database_put(db, TABLE_SPANS, row, 3 + STORED_ROW_COLUMNS);
}

static void save_tasks(Database *db, const Core *core, const Span *span) {
    StoredRow held = {0}; /* shared by the tasks from `first` on; `row` points into it */
    Value row[3 + STORED_ROW_COLUMNS];
    TaskId first = span->range.first;
    core_task_stored_row(core, batch_task(span->batch, first), &held);
    stored_row_to_columns(&held, row + 3);

    for (TaskId id = first + 1; id <= span->range.last && db->status >= 0; id++) {
        StoredRow stored_row;
        Value columns[STORED_ROW_COLUMNS];
        core_task_stored_row(core, batch_task(span->batch, id), &stored_row);
        stored_row_to_columns(&stored_row, columns);
        if (!columns_are_equal(row + 3, columns))
            save_equal_tasks(db, (IdRange){TAKE(first, id), id - 1}, row);
        dict_clear(&held.more);
        held = stored_row;
        memcpy(row + 3, columns, sizeof(columns));
    }
    save_equal_tasks(db, (IdRange){first, span->range.last}, row);
    dict_clear(&held.more);
}

/* A task that is done holds its key for as long as it is remembered, archived or not. */
static void save_keys(Database *db, const Span *span) {
    const Batch *batch = span->batch;
    database_delete(db, TABLE_KEYS, span->range.first, span->range.last);
    for (TaskId id = span->range.first; id <= span->range.last; id++) {
        const Task *task = batch_task(batch, id);
        if (task->state == STATE_DONE && !task->forgotten)
            DATABASE_PUT(db, TABLE_KEYS, NUMBER(id),
                         NUMBER(key_hash(batch->owner->uid, &batch->sweep, task_row(task),
                                         batch->specs.items[0]->key)));
    }
}

static void delete_dropped(Database *db, const Dirty *dirty) {
    static const Table by_id[] = {TABLE_BATCHES, TABLE_BATCH_UPDATES, TABLE_SPECS,
                                  TABLE_TASKS,   TABLE_SPANS,         TABLE_LIVE,
                                  TABLE_HISTORY, TABLE_LINKS,         TABLE_KEYS};
    _cleanup_ids_ Ids ids = {0};
    ids_add_all(&ids, &dirty->dropped_batches);
    if (ids.failed)
        out_of_memory();
    ids_normalize(&ids);
    for (size_t i = 0; i < ids.n; i++)
        for (size_t k = 0; k < ELEMENTSOF(by_id); k++)
            database_delete(db, by_id[k], ids.ranges[i].first, ids.ranges[i].last);
    for (size_t i = 0; i < dirty->dropped_environments.n; i++)
        database_delete_environment(db, dirty->dropped_environments.items[i]);
}

static void save_drivers(Database *db, const Core *core) {
    LIST_FOREACH (driver, &core->drivers, Driver, link) {
        _cleanup_dict_ Dict holder = {0};
        if (driver->ended)
            database_delete(db, TABLE_DRIVERS, driver->id, driver->id);
        else if (driver->dirty)
            DATABASE_PUT(db, TABLE_DRIVERS, NUMBER(driver->id), NUMBER(driver->uid),
                         value_of_dict(&driver->process), value_of_ids(&driver->tasks, &holder));
    }
}

static void save_idempotency_log(Database *db, const Core *core) {
    const IdempotencyChanges *changes = idempotency_log_changes(core->idempotency_log);
    for (size_t i = 0; i < changes->freed_slots.n; i++)
        database_delete(db, TABLE_IDEMPOTENCY_LOG, changes->freed_slots.items[i],
                        changes->freed_slots.items[i]);
    LIST_FOREACH (record, &changes->records, IdempotencyRecord, dirty)
        DATABASE_PUT(db, TABLE_IDEMPOTENCY_LOG, NUMBER(record->slot), NUMBER(record->number),
                     NUMBER(record->uid), value_of_bytes(record->token, strlen(record->token) + 1),
                     value_of_dict(&record->reply));
}

static void save_owner(Database *db, const Owner *owner) {
    _cleanup_dict_ Dict holder = {0};
    DATABASE_PUT(db, TABLE_OWNERS, NUMBER(owner->uid), value_of_ids(&owner->last, &holder));
}

static void save_profiles(Database *db, const Dirty *dirty) {
    for (size_t i = 0; i < dirty->dropped_profiles.n; i++)
        database_delete(db, TABLE_PROFILES, dirty->dropped_profiles.items[i],
                        dirty->dropped_profiles.items[i]);
    if (!dirty->profiles_are_due)
        return;
    LIST_FOREACH (profile, &dirty->profiles, Profile, dirty) {
        _cleanup_dict_ Dict past = {0};
        profile_save(profile, &past);
        DATABASE_PUT(db, TABLE_PROFILES, NUMBER(profile->key), NUMBER(profile->learnt_at),
                     value_of_dict(&past));
    }
}

static void save_settings(Database *db, const Core *core) {
    _cleanup_dict_ Dict controls = {0};
    controls_save(core, &controls);
    DATABASE_PUT(db, TABLE_SETTINGS, NUMBER(0), NUMBER(core->next_id), NUMBER(core->next_driver),
                 NUMBER(core->drained), NUMBER(core->halting), value_of_dict(&controls));
}

static void save_extras(Database *db, const Extras *changes) {
    for (size_t i = 0; i < changes->n; i++) {
        const Extra *extra = &changes->items[i];
        if (extra->dict.bytes.size == 0)
            database_delete(db, TABLE_SETTINGS, -extra->number, -extra->number);
        else
            DATABASE_PUT(db, TABLE_SETTINGS, NUMBER(-extra->number), NUMBER(0), NUMBER(0),
                         NUMBER(0), NUMBER(0), value_of_dict(&extra->dict));
    }
}

int database_save(Database *db, Core *core) {
    return database_save_with(db, core, &(Extras){0});
}

int database_save_with(Database *db, Core *core, Extras *changes) {
    const Dirty *dirty = &core->dirty;
    assert(core->n_staged == 0);

    database_begin(db);
    delete_dropped(db, dirty);
    database_unarchive(db, core);
    save_batches(db, core);
    const Ids *tasks = core_dirty_tasks(core);
    SPAN_FOREACH (span, core, tasks) {
        save_tasks(db, core, &span);
        if (span.batch->keyed)
            save_keys(db, &span);
    }
    database_add_charges(db, &dirty->charges);
    if (dirty->drivers)
        save_drivers(db, core);
    save_idempotency_log(db, core);
    for (size_t i = 0; i < dirty->owners.n; i++)
        save_owner(db, dirty->owners.items[i]);
    save_profiles(db, dirty);
    if (dirty->settings)
        save_settings(db, core);
    save_extras(db, changes);

    int r = database_commit(db);
    if (r < 0)
        return r;
    core_stored(core);
    extras_clear(changes);
    return r;
}
