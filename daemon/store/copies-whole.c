/* Reads archived batches whole, with all that they refer to, and makes them part of the core. */
#include <search.h>

#include "daemon/core/graph.h"
#include "daemon/store/copies-private.h"
#include "daemon/store/rows.h"
#include "daemon/store/summary.h"

/* How many of the batches that were asked for one read takes. */
#define MOST_BATCHES 1024

/* Ids whose batches are to be read, and the links to follow from those. */
typedef struct Wanted {
    IdRange range;
    unsigned follow;
} Wanted;

typedef struct Reader {
    Copies *copies;
    Database *db;
    void *seen, *followed; /* tsearch() trees of the first ids of batches */
    VECTOR(Wanted) wanted, sources;
    Wanted current;
    size_t n_left; /* of MOST_BATCHES; SIZE_MAX for no bound */
    TaskId stopped_at;
} Reader;

static int compare_ids(const void *a, const void *b) {
    return CMP(*(const TaskId *)a, *(const TaskId *)b);
}

/* Returns whether the id is new to the tree. */
static bool remember(void **tree, TaskId id) {
    if (tfind(&id, tree, compare_ids))
        return false;
    TaskId *copy = xnew(TaskId);
    *copy = id;
    if (!tsearch(copy, tree, compare_ids))
        out_of_memory();
    return true;
}

static void reader_clear(Reader *reader) {
    tdestroy(reader->seen, free);
    tdestroy(reader->followed, free);
    free(reader->wanted.items);
    free(reader->sources.items);
}

/* Neighbours often share theirs. */
static int read_environment(Copies *copies, Database *db, uint64_t id) {
    if (copies->environments.n == 0 ||
        copies->environments.items[copies->environments.n - 1].id != id) {
        VECTOR_PUSH(&copies->environments, (Environment){.id = id});
        int r = database_read_environment(
            db, id, &copies->environments.items[copies->environments.n - 1].list);
        if (r < 0)
            return r;
    }
    VECTOR_PUSH(&copies->environment_of, copies->environments.n - 1);
    return 0;
}

static bool counts_agree(const Batch *batch) {
    uint32_t n_in[STATE_COUNT] = {0};
    BATCH_FOREACH (task, batch)
        n_in[task->state] += !task->forgotten;
    return memcmp(n_in, batch->n_in, sizeof(n_in)) == 0;
}

static void want_referents(Reader *reader, const Batch *batch) {
    _cleanup_ids_ Ids ids = {0};
    for (EdgeKind kind = 0; kind < EDGE_KIND_COUNT && !batch_is_forgotten(batch); kind++)
        graph_add_named(&batch->record, kind, &ids);
    if (batch->parent > 0 && !batch->detached)
        ids_add(&ids, batch->parent);
    ids_normalize(&ids);
    for (size_t i = 0; i < ids.n; i++)
        VECTOR_PUSH(&reader->wanted, (Wanted){.range = ids.ranges[i]});
}

/* Neighbours are joined, so that one query finds the links of all. */
static void add_source(Reader *reader, Wanted source) {
    Wanted *last = reader->sources.n > 0 ? &reader->sources.items[reader->sources.n - 1] : NULL;
    if (last && last->follow == source.follow && last->range.last + 1 == source.range.first)
        last->range.last = source.range.last;
    else
        VECTOR_PUSH(&reader->sources, source);
}

static int take_summary(void *userdata, const Value *row) {
    Reader *reader = userdata;
    IdRange range;
    if (summary_read_range(row, &range) < 0)
        return -EBADMSG;
    if (range.first > reader->current.range.last)
        return 1;
    if (reader->n_left-- == 0) {
        reader->stopped_at = range.first;
        return 1;
    }
    if (reader->current.follow && remember(&reader->followed, range.first))
        add_source(reader, (Wanted){range, reader->current.follow});
    if (!remember(&reader->seen, range.first))
        return 0;

    Copies *copies = reader->copies;
    Batch *batch;
    if (copies_add(copies, reader->db, row, range, &batch) < 0 ||
        copies_add_tasks(copies, reader->db, batch, range) < 0 || !counts_agree(batch) ||
        read_environment(copies, reader->db, row[HISTORY_ENVIRONMENT].number) < 0)
        return -EBADMSG;
    want_referents(reader, batch);
    return 0;
}

static void read_wanted(Reader *reader, Wanted wanted) {
    reader->current = wanted;
    DATABASE_SELECT(reader->db, TABLE_HISTORY, take_summary, reader,
                    "WHERE last >= ? ORDER BY last", wanted.range.first);
}

static int take_link(void *userdata, const Value *row) {
    Reader *reader = userdata;
    VECTOR_PUSH(&reader->wanted,
                (Wanted){{row[0].number, row[0].number}, links_onward(reader->current.follow)});
    return 0;
}

int copies_read_whole(Copies *copies, Database *db, WholeRead *read) {
    _cleanup_(reader_clear) Reader reader = {.copies = copies, .db = db, .n_left = MOST_BATCHES};
    copies_drop_spare(copies); /* it has no environment, and would be out of date afterwards */
    for (IdRange range;
         reader.stopped_at == 0 && ids_next_range(read->ids, read->from, false, &range);
         read->from = range.last + 1)
        read_wanted(&reader, (Wanted){range, read->follow});

    read->from = reader.stopped_at;
    reader.n_left = SIZE_MAX;
    if (read->from > 0)
        reader.sources.n = 0;
    for (size_t i = 0; read->from == 0 && read->follow && i < read->sources->n; i++)
        VECTOR_PUSH(&reader.sources, (Wanted){read->sources->ranges[i], read->follow});

    while (db->status >= 0 && reader.wanted.n + reader.sources.n > 0) {
        if (reader.wanted.n > 0) {
            read_wanted(&reader, reader.wanted.items[--reader.wanted.n]);
            continue;
        }
        reader.current = reader.sources.items[--reader.sources.n];
        DATABASE_SELECT(db, TABLE_LINKS, take_link, &reader,
                        "WHERE source BETWEEN ? AND ? AND flags & ?", reader.current.range.first,
                        reader.current.range.last, reader.current.follow);
    }
    return db->status;
}

static int compare_batches(const void *a, const void *b) {
    return CMP((*(Batch *const *)a)->first, (*(Batch *const *)b)->first);
}

bool copies_unarchive(Copies *copies, Core *core, const Ids *gone) {
    bool has_children = false;
    _cleanup_vector_ Batches taken = {0};
    for (size_t i = 0; i < copies->batches.n; i++) {
        Batch *batch = copies->batches.items[i];
        if (core_find(core, batch->first) || ids_contains(gone, batch->first))
            continue;
        const Environment *stored = &copies->environments.items[copies->environment_of.items[i]];
        batch->environment = environment_intern(core, string_list_of(&stored->list), stored->id);
        VECTOR_PUSH(&taken, batch);
        has_children |= batch->parent > 0 && !batch->detached;
        copies->batches.items[i] = copies->spans.items[i].batch = NULL;
    }
    if (taken.n > 1)
        qsort(taken.items, taken.n, sizeof(Batch *), compare_batches);
    core_unarchive(core, &taken);
    copies_clear(copies);
    copies_drop_spare(copies);
    return has_children;
}
