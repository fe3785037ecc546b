#include "daemon/store/rows.h"

#include "daemon/core/restore.h"

#define MAX_GROUPS 65536 /* the kernel's */

int batch_row_read(const Value *row, BatchRow *ret) {
    _cleanup_ids_ Ids gids = {0};
    *ret = (BatchRow){.environment = row[8].number,
                      .max_running = (uint32_t)row[9].number,
                      .notified = row[10].number};
    if (value_read_ids(row[4], &gids) < 0 || ids_count(&gids) > MAX_GROUPS ||
        value_read_dict(row[11], &ret->options) < 0 || value_read_dict(row[12], &ret->record) < 0)
        return -EBADMSG;

    VECTOR(gid_t) groups = {0};
    IDS_FOREACH (gid, &gids)
        VECTOR_PUSH(&groups, (gid_t)gid);
    ret->plan = (BatchPlan){
        .first = row[0].number,
        .n_tasks = (uint32_t)row[1].number,
        .credentials = {(uid_t)row[2].number, (gid_t)row[3].number, groups.items, groups.n},
        .submitted_at = row[5].number,
        .parent = row[6].number,
        .depth = (uint32_t)row[7].number,
        .options = &ret->options,
        .record = &ret->record,
    };
    return 0;
}

void batch_row_clear(BatchRow *row) {
    free(row->plan.credentials.groups);
}

int batch_apply_update(Batch *batch, const Value *row) {
    if (!batch)
        return -EBADMSG;
    core_restore_batch_update(batch, (uint32_t)row[1].number, row[2].number);
    return 0;
}

int batch_apply_spec(Core *core, Batch *batch, const Value *row) {
    Dict options;
    if (!batch || batch->specs.n != row[1].number || value_read_dict(row[2], &options) < 0)
        return -EBADMSG;
    batch_add_spec(core, batch, &options);
    return 0;
}

typedef struct EnvironmentRead {
    Buffer *list;
    bool found;
} EnvironmentRead;

static int take_environment(void *userdata, const Value *row) {
    EnvironmentRead *read = userdata;
    read->found = true;
    buffer_truncate(read->list, 0);
    buffer_append(read->list, row[1].data, row[1].size);
    must(buffer_status(read->list));
    return row[1].size == 0 || value_ends_with_nul(row[1]) ? 0 : -EBADMSG;
}

int database_read_environment(Database *db, uint64_t id, Buffer *list) {
    EnvironmentRead read = {.list = list};
    int r = DATABASE_SELECT(db, TABLE_ENVIRONMENTS, take_environment, &read, "WHERE id = ?", id);
    return r ?: read.found && id > 0 ? 0 : -EBADMSG;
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
    return value_read_dict(columns[STORED_ROW_MORE], &ret->more);
}

typedef struct TasksRead {
    Database *db;
    IdRange range;
    StoredRowVisit *visit;
    void *userdata;
} TasksRead;

static int take_stored_row(const TasksRead *read, IdRange range, const Value *columns) {
    StoredRow row;
    return stored_row_from_columns(columns, &row)
               ?: read->visit(read->userdata, range_intersect(range, read->range), &row);
}

static int take_task(void *userdata, const Value *row) {
    return take_stored_row(userdata, (IdRange){row[0].number, row[0].number}, row + 1);
}

static int take_span(void *userdata, const Value *row) {
    const TasksRead *read = userdata;
    read->db->next_span = MAX(read->db->next_span, row[1].number + 1);
    return take_stored_row(read, (IdRange){row[0].number, row[2].number}, row + 3);
}

/* A task's own row overrides every span, and a span overrides earlier spans. */
int database_read_tasks(Database *db, TaskId batch_first, IdRange range, StoredRowVisit *visit,
                        void *userdata) {
    TasksRead read = {db, range, visit, userdata};
    return DATABASE_SELECT(db, TABLE_TASKS, take_task, &read, "WHERE id BETWEEN ? AND ?",
                           range.first, range.last)
               ?: DATABASE_SELECT(db, TABLE_SPANS, take_span, &read,
                                  "WHERE first BETWEEN ? AND ? AND last >= ? ORDER BY number DESC",
                                  batch_first, range.last, range.first);
}
