#include "daemon/store/copies.h"

#include <sys/mman.h>

#include "daemon/core/restore.h"
#include "daemon/core/task.h"
#include "daemon/store/copies-private.h"
#include "daemon/store/rows.h"
#include "daemon/store/summary.h"

#define SMALLEST_SPARE (64 << 10)    /* bytes of a sweep's values and specs */
#define SMALLEST_UNTOUCHED (1 << 20) /* bytes of a sweep's tasks */

typedef struct HeaderRead {
    Core *template;
    Batch *batch;
    IdRange range;
} HeaderRead;

static int take_batch(void *userdata, const Value *row) {
    HeaderRead *read = userdata;
    _cleanup_(batch_row_clear) BatchRow stored;
    if (batch_row_read(row, &stored) < 0 || stored.plan.n_tasks != range_size(read->range) ||
        batch_build(read->template, &stored.plan, &read->batch) < 0)
        return -EBADMSG;
    core_restore_batch_update(read->batch, stored.max_running, stored.notified);
    return 0;
}

static int take_update(void *userdata, const Value *row) {
    return batch_apply_update(((HeaderRead *)userdata)->batch, row);
}

static int take_spec(void *userdata, const Value *row) {
    const HeaderRead *read = userdata;
    return batch_apply_spec(read->template, read->batch, row);
}

/* Zeroed tasks whose pages take neither memory nor time until they are touched. calloc() would
 * clear all of a sweep's for each page of a listing, whenever it reuses a block. */
static Task *allocate_tasks(size_t n) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = n * sizeof(Task);
    if (size < SMALLEST_UNTOUCHED)
        return xcalloc(n, sizeof(Task));
    size = DIV_ROUND_UP(size, page) * page;
    void *tasks = aligned_alloc(page, size);
    if (!tasks)
        out_of_memory();
    if (madvise(tasks, size, MADV_DONTNEED) < 0)
        memset(tasks, 0, size);
    return tasks;
}

int copies_add(Copies *copies, Database *db, const Value *summary, IdRange range, Batch **ret) {
    HeaderRead read = {.template = copies->template, .range = range};
    if (copies->spare && copies->spare->first == range.first)
        read.batch = TAKE_PTR(copies->spare);
    else {
        DATABASE_SELECT(db, TABLE_BATCHES, take_batch, &read, "WHERE first = ?", range.first);
        DATABASE_SELECT(db, TABLE_BATCH_UPDATES, take_update, &read, "WHERE batch = ?",
                        range.first);
        DATABASE_SELECT(db, TABLE_SPECS, take_spec, &read, "WHERE batch = ? ORDER BY number",
                        range.first);
    }
    if (!read.batch)
        return -EBADMSG;
    summary_apply(summary, read.batch);
    read.batch->tasks = allocate_tasks(read.batch->n_tasks);
    VECTOR_PUSH(&copies->batches, read.batch);
    *ret = read.batch;
    return db->status;
}

static int take_tasks(void *batch, IdRange range, const StoredRow *row) {
    return copy_restore_tasks(batch, range, row);
}

int copies_add_tasks(Copies *copies, Database *db, Batch *batch, IdRange range) {
    VECTOR_PUSH(&copies->spans, (Span){.batch = batch, .range = range});
    int r = database_read_tasks(db, batch->first, range, take_tasks, batch);
    for (TaskId id = range.first; r >= 0 && id <= range.last; id++)
        if (!batch_task(batch, id)->restored)
            return -EBADMSG;
    return r;
}

void copies_drop_spare(Copies *copies) {
    if (copies->spare)
        batch_discard(copies->template, TAKE_PTR(copies->spare));
}

void copies_clear(Copies *copies) {
    for (size_t i = 0; i < copies->spans.n; i++) {
        const Span *span = &copies->spans.items[i];
        for (TaskId id = span->range.first;
             span->batch && span->batch->tasks && id <= span->range.last; id++)
            task_free_extra(copies->template, batch_task(span->batch, id));
    }
    for (size_t i = 0; i < copies->batches.n; i++) {
        Batch *batch = copies->batches.items[i];
        if (!batch)
            continue;
        if (batch->record.bytes.size + batch->spec_bytes < SMALLEST_SPARE) {
            batch_discard(copies->template, batch);
            continue;
        }
        copies_drop_spare(copies);
        free(TAKE_PTR(batch->tasks));
        copies->spare = batch;
    }
    for (size_t i = 0; i < copies->environments.n; i++)
        buffer_clear(&copies->environments.items[i].list);
    VECTOR_CLEAR(&copies->spans);
    VECTOR_CLEAR(&copies->batches);
    VECTOR_CLEAR(&copies->environments);
    VECTOR_CLEAR(&copies->environment_of);
}
