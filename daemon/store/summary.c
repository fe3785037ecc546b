#include "daemon/store/summary.h"

static uint64_t count_remembered(const Value *row) {
    return row[HISTORY_DONE].number + row[HISTORY_FAILED].number + row[HISTORY_CANCELLED].number;
}

int summary_read_range(const Value *row, IdRange *ret) {
    *ret = (IdRange){row[HISTORY_FIRST].number, row[HISTORY_LAST].number};
    bool is_valid = ret->first > 0 && ret->first <= ret->last && ret->last <= TASK_ID_MAX &&
                    range_size(*ret) <= UINT32_MAX && count_remembered(row) <= range_size(*ret);
    return is_valid ? 0 : -EBADMSG;
}

void summary_apply(const Value *row, Batch *batch) {
    uint64_t flags = row[HISTORY_FLAGS].number;
    batch->is_copy = true;
    batch->first = row[HISTORY_FIRST].number;
    batch->n_tasks = (uint32_t)(row[HISTORY_LAST].number - batch->first + 1);
    batch->credentials.uid = (uid_t)row[HISTORY_UID].number;
    batch->n_in[STATE_DONE] = (uint32_t)row[HISTORY_DONE].number;
    batch->n_in[STATE_FAILED] = (uint32_t)row[HISTORY_FAILED].number;
    batch->n_in[STATE_CANCELLED] = (uint32_t)row[HISTORY_CANCELLED].number;
    batch->n_forgotten = batch->n_tasks - (uint32_t)count_remembered(row);
    batch->ended_at = row[HISTORY_ENDED_AT].number;
    batch->is_pool = flags & HISTORY_IS_POOL;
    batch->labels_vary = flags & HISTORY_LABELS_VARY;
    batch->has_archived_referrers = flags & HISTORY_HAS_REFERRERS;
    batch->summary = (Summary){.first_ended_at = row[HISTORY_FIRST_ENDED_AT].number,
                               .reasons = (unsigned)row[HISTORY_REASONS].number,
                               .has_killed = flags & HISTORY_HAS_KILLED};
}

const char *summary_label(const Value *row, int column) {
    return value_ends_with_nul(row[column]) ? row[column].data : NULL;
}

int summary_read_not_done(const Value *row, Ids *ids) {
    TaskId first = row[HISTORY_FIRST].number;
    if (first == row[HISTORY_LAST].number && count_remembered(row) > row[HISTORY_DONE].number)
        ids_add(ids, first);
    return value_read_ids(row[HISTORY_NOT_DONE], ids);
}

typedef struct Search {
    Ids *ids;
    size_t n_left;
    usec_t next_use;
} Search;

static int take_batch(void *userdata, const Value *row) {
    Search *search = userdata;
    if (search->n_left-- == 0) {
        search->next_use = row[HISTORY_USED_AT].number;
        return 1;
    }
    IdRange range;
    int r = summary_read_range(row, &range);
    if (r >= 0)
        ids_add_range(search->ids, range.first, range.last);
    return r;
}

int archive_find_newest(Database *db, size_t n, Ids *ids) {
    return DATABASE_SELECT(db, TABLE_HISTORY, take_batch, (&(Search){.ids = ids, .n_left = n}),
                           "WHERE ended_at > 0 ORDER BY ended_at DESC", 0);
}

int archive_find_least_used(Database *db, size_t n, Ids *ids, usec_t *ret_next) {
    Search search = {.ids = ids, .n_left = n};
    int r = DATABASE_SELECT(db, TABLE_HISTORY, take_batch, &search,
                            "WHERE used_at > 0 ORDER BY used_at", 0);
    *ret_next = search.next_use;
    return r;
}

static int take_holder(void *ids, const Value *row) {
    if (row[0].number == 0 || row[0].number > TASK_ID_MAX)
        return -EBADMSG;
    ids_add(ids, row[0].number);
    return 0;
}

int archive_find_keys(Database *db, const uint64_t *hashes, size_t n, Ids *ids) {
    for (size_t i = 0; i < n; i++)
        DATABASE_SELECT(db, TABLE_KEYS, take_holder, ids, "WHERE hash = ?", hashes[i]);
    return db->status;
}
