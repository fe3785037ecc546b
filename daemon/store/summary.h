/* Reads the rows of "history", each the summary of an archived batch, and searches the archive by
 * its indexes. */
#pragma once

#include "daemon/model/model.h"
#include "daemon/store/database.h"

/* Refuses a row that does not agree with itself. */
int summary_read_range(const Value *row, IdRange *ret);
/* Sets the members of a batch that its summary has. */
void summary_apply(const Value *row, Batch *batch);
/* NULL if it has none. It lasts as long as the row. */
const char *summary_label(const Value *row, int column);
/* Appends ranges that cover the batch's tasks that failed or were cancelled. */
int summary_read_not_done(const Value *row, Ids *ids);

/* Each appends ids: those of the archived batches that ended last; those of the tasks that hold
 * keys with these hashes; and those of the batches whose evictable results were used longest ago,
 * with in *ret_next when the next such was, or 0. */
int archive_find_newest(Database *db, size_t n, Ids *ids);
int archive_find_keys(Database *db, const uint64_t *hashes, size_t n, Ids *ids);
int archive_find_least_used(Database *db, size_t n, Ids *ids, usec_t *ret_next);
