#include "daemon/store/archive.h"

#include "base/crash.h"

void database_mark_live(Database *db, const Batch *batch) {
    DATABASE_PUT(db, TABLE_LIVE, NUMBER(batch->first), NUMBER(batch_last(batch)));
}

int database_find_referrers(Database *db, const Batch *batch, bool *found) {
    return DATABASE_SELECT(db, TABLE_LINKS, row_exists, found, "WHERE source = ? AND flags & ?",
                           batch->first, LINK_KEEPS);
}

/* The counters go with the totals, as they no longer follow from the rows that are loaded. */
static void save_totals(Database *db, const Core *core, const Archive *totals) {
    DATABASE_PUT(db, TABLE_TOTALS, NUMBER(0), NUMBER(totals->n_batches), NUMBER(totals->n_keyed),
                 NUMBER(totals->n_in[STATE_DONE]), NUMBER(totals->n_in[STATE_FAILED]),
                 NUMBER(totals->n_in[STATE_CANCELLED]), NUMBER(totals->result_bytes),
                 NUMBER(totals->oldest_end), NUMBER(totals->newest_end), NUMBER(totals->oldest_use),
                 NUMBER(db->next_span), NUMBER(core->next_environment), NUMBER(core->next_id));
}

void database_unarchive(Database *db, const Core *core) {
    const Ids *ids = &core->dirty.unarchived;
    for (size_t i = 0; i < ids->n; i++) {
        database_delete(db, TABLE_HISTORY, ids->ranges[i].first, ids->ranges[i].last);
        database_delete(db, TABLE_LINKS, ids->ranges[i].first, ids->ranges[i].last);
    }
    SPAN_FOREACH (span, core, ids)
        database_mark_live(db, span.batch);
    if (core->dirty.archive)
        save_totals(db, core, &core->archive);
}

static Value value_of_label(const char *label) {
    return value_of_bytes(label, label ? strlen(label) + 1 : 0);
}

static void save_summary(Database *db, const Leaver *leaver, bool has_referrers) {
    const Batch *batch = leaver->batch;
    _cleanup_dict_ Dict holder = {0};
    const Value row[HISTORY_COLUMNS] = {
        [HISTORY_LAST] = NUMBER(batch_last(batch)),
        [HISTORY_FIRST] = NUMBER(batch->first),
        [HISTORY_UID] = NUMBER(batch->owner->uid),
        [HISTORY_DONE] = NUMBER(batch->n_in[STATE_DONE]),
        [HISTORY_FAILED] = NUMBER(batch->n_in[STATE_FAILED]),
        [HISTORY_CANCELLED] = NUMBER(batch->n_in[STATE_CANCELLED]),
        [HISTORY_FIRST_ENDED_AT] = NUMBER(leaver->summary.first_ended_at),
        [HISTORY_ENDED_AT] = NUMBER(batch_is_forgotten(batch) ? 0 : batch->ended_at),
        [HISTORY_USED_AT] = NUMBER(leaver->used_at),
        [HISTORY_ENVIRONMENT] = NUMBER(batch->environment->id),
        [HISTORY_REASONS] = NUMBER(leaver->summary.reasons),
        [HISTORY_FLAGS] = NUMBER((batch->is_pool ? HISTORY_IS_POOL : 0) |
                                 (batch->labels_vary ? HISTORY_LABELS_VARY : 0) |
                                 (leaver->summary.has_killed ? HISTORY_HAS_KILLED : 0) |
                                 (has_referrers ? HISTORY_HAS_REFERRERS : 0)),
        [HISTORY_NAME] = value_of_label(batch->specs.items[0]->name),
        [HISTORY_GROUP] = value_of_label(batch->specs.items[0]->group),
        [HISTORY_QUEUE] = value_of_label(batch->specs.items[0]->queue_name),
        /* A single task is done or not, as the counts say. */
        [HISTORY_NOT_DONE] =
            value_of_ids(batch->n_tasks > 1 ? &leaver->not_done : &(Ids){0}, &holder),
    };
    database_put(db, TABLE_HISTORY, row, HISTORY_COLUMNS);
}

static void save_leaver(Database *db, Leaver *leaver) {
    const Batch *batch = leaver->batch;
    bool has_referrers = false;
    if (batch->has_archived_referrers || batch->n_referrers > 0)
        database_find_referrers(db, batch, &has_referrers);
    leaver->is_unwanted = batch_is_forgotten(batch) && !has_referrers;
    if (leaver->is_unwanted)
        return;

    database_delete(db, TABLE_LIVE, batch->first, batch->first);
    save_summary(db, leaver, has_referrers);
    _cleanup_vector_ BatchLinks links = {0};
    batch_links(batch, &links);
    for (size_t i = 0; i < links.n; i++)
        DATABASE_PUT(db, TABLE_LINKS, NUMBER(batch->first), NUMBER(links.items[i].source),
                     NUMBER(links.items[i].flags));
}

int database_archive(Database *db, Core *core) {
    assert(!core_is_dirty(core) && !core->archive_is_being_read);
    _cleanup_(archival_clear) Archival archival;
    core_plan_archival(core, &archival);
    if (archival.leavers.n == 0)
        return 0;

    database_begin(db);
    for (size_t i = 0; i < archival.leavers.n; i++)
        save_leaver(db, &archival.leavers.items[i]);
    save_totals(db, core, &archival.totals);
    crash_point("store-before-archival");
    int r = database_commit(db);
    if (r < 0)
        return r;
    core_archive(core, &archival);
    return (int)archival.leavers.n;
}
