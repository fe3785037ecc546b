/* Reads the next stretch of a scan from the archive: of each batch, only what the scan needs. */
#include "daemon/core/graph.h"
#include "daemon/store/copies-private.h"
#include "daemon/store/summary.h"

/* The most work for one read, in rows: about 20 ms. */
#define READ_ROWS 16384
#define ROWS_PER_BATCH 12
#define BYTES_PER_ROW 512

typedef struct Reader {
    Copies *copies;
    Database *db;
    PartialRead *read;
    IdRange range; /* the one of the scan's ranges that is being read */
    uint64_t rows_left, tasks_left;
} Reader;

static void spend(Reader *reader, uint64_t rows) {
    reader->rows_left = saturating_sub(reader->rows_left, rows);
}

static bool is_spent(const Reader *reader) {
    return reader->rows_left == 0 || reader->tasks_left == 0;
}

/* The copy that an earlier span of the same batch made, if it has as much as is needed. */
static Batch *last_copy(const Copies *copies, TaskId first, Depth depth) {
    Batch *batch = copies->batches.n > 0 ? copies->batches.items[copies->batches.n - 1] : NULL;
    return batch && batch->first == first && (batch->tasks || depth < DEPTH_TASKS) ? batch : NULL;
}

static Batch *add_summary(Copies *copies, const Value *row) {
    Batch *batch = xnew(Batch);
    Spec *spec = xnew(Spec);
    summary_apply(row, batch);
    spec->batch = batch;
    dict_add_string(&spec->options, "name", summary_label(row, HISTORY_NAME));
    dict_add_string(&spec->options, "group", summary_label(row, HISTORY_GROUP));
    dict_add_string(&spec->options, "queue", summary_label(row, HISTORY_QUEUE));
    must(dict_status(&spec->options));
    spec->name = dict_get_string(&spec->options, "name");
    spec->group = dict_get_string(&spec->options, "group");
    spec->queue_name = dict_get_string(&spec->options, "queue");
    VECTOR_PUSH(&batch->specs, spec);
    VECTOR_PUSH(&copies->batches, batch);
    return batch;
}

/* Reads the tasks from the near end of `range`, as far as the budget goes. */
static int read_tasks(Reader *reader, const Value *row, IdRange whole, IdRange range) {
    Copies *copies = reader->copies;
    Batch *batch = last_copy(copies, whole.first, DEPTH_TASKS);
    if (!batch) {
        int r = copies_add(copies, reader->db, row, whole, &batch);
        if (r < 0)
            return r;
        if (batch->edges.n == 0)
            graph_describe(batch);
        spend(reader,
              MIN(ROWS_PER_BATCH + batch->specs.items[0]->options.bytes.size / BYTES_PER_ROW,
                  reader->rows_left - 1));
    }

    range = range_take(range, MAX(MIN(reader->rows_left, reader->tasks_left), SCAN_WHOLE_SPAN),
                       reader->read->reverse);
    reader->read->next = range_next(range, reader->read->reverse);
    reader->tasks_left = saturating_sub(reader->tasks_left, range_size(range));
    spend(reader, range_size(range));
    return copies_add_tasks(copies, reader->db, batch, range);
}

static int read_wanted_tasks(Reader *reader, const Value *row, IdRange whole, IdRange range) {
    _cleanup_ids_ Ids not_done = {0}, wanted = {0};
    int r = reader->read->skips_done ? summary_read_not_done(row, &not_done) : 0;
    ids_add_within(&wanted, reader->read->skips_done ? &not_done : IDS(whole.first, whole.last),
                   range);
    for (size_t i = 0; r >= 0 && i < wanted.n && !is_spent(reader); i++)
        r = read_tasks(reader, row, whole,
                       wanted.ranges[reader->read->reverse ? wanted.n - 1 - i : i]);
    return r;
}

static int take_summary(void *userdata, const Value *row) {
    Reader *reader = userdata;
    PartialRead *read = reader->read;
    IdRange whole;
    if (summary_read_range(row, &whole) < 0)
        return -EBADMSG;
    IdRange range = range_intersect(whole, reader->range);
    if (range.first > range.last) /* going backwards, the first row may lie beyond the range */
        return !read->reverse || whole.last < reader->range.first;

    Spec spec = {.name = summary_label(row, HISTORY_NAME),
                 .group = summary_label(row, HISTORY_GROUP),
                 .queue_name = summary_label(row, HISTORY_QUEUE)};
    Batch summary = {.specs = {.items = &(Spec *){&spec}, .n = 1}};
    summary_apply(row, &summary);
    Depth depth = read->depth(read->userdata, &(Span){.batch = &summary, .range = range});
    if (depth == DEPTH_TASKS) {
        int r = read_wanted_tasks(reader, row, whole, range);
        if (r < 0 || is_spent(reader))
            return r ?: 1;
    } else if (depth == DEPTH_SUMMARY) {
        Batch *batch =
            last_copy(reader->copies, whole.first, depth) ?: add_summary(reader->copies, row);
        VECTOR_PUSH(&reader->copies->spans, (Span){.batch = batch, .range = range});
        spend(reader, 3);
    }
    spend(reader, 1);
    read->next = range_next(range, read->reverse);
    return is_spent(reader);
}

int copies_read_part(Copies *copies, Database *db, PartialRead *read) {
    Reader reader = {copies, db, read, .rows_left = READ_ROWS, .tasks_left = read->most_tasks};
    for (read->next = read->from; !is_spent(&reader);) {
        if (!ids_next_range(read->ids, read->next, read->reverse, &reader.range)) {
            read->next = 0;
            break;
        }
        int r = read->reverse
                    ? DATABASE_SELECT(db, TABLE_HISTORY, take_summary, &reader,
                                      "WHERE last <= coalesce((SELECT min(last) FROM history "
                                      "WHERE last >= ?1), ?1) ORDER BY last DESC",
                                      reader.range.last)
                    : DATABASE_SELECT(db, TABLE_HISTORY, take_summary, &reader,
                                      "WHERE last >= ? ORDER BY last", reader.range.first);
        if (r < 0 || is_spent(&reader))
            return r;
        read->next = range_next(reader.range, read->reverse);
        spend(&reader, 2);
    }
    return 0;
}
