/* What `top` knows at one moment. Every request has a limit and sweeps stay folded, so taking one
 * costs the same with ten tasks queued as with a million. */
#pragma once

#include "cli/output/format.h"
#include "cli/top/filter.h"

typedef struct Row {
    const cgsched_record *record; /* a task, or a row of the overview */
    TaskId id;                    /* of a sweep, its first */
    bool is_sweep;
    State state;
    double cpus; /* in use; negative if that is not known */
} Row;

typedef struct Snapshot {
    VECTOR(cgsched_record *) replies; /* these own the records that the other members point to */
    const cgsched_record *info, *pool, *counts;
    VECTOR(Row) rows; /* what runs, what is queued, what failed, and the rest */
    bool is_partial;
    usec_t taken_at;
    double cpu_seconds;  /* used by all tasks so far; negative if that is not known */
    double cpus, memory; /* in use */
} Snapshot;

/* Rates are measured from `previous`, which may be zeroed. The task `pinned` (or 0) gets a row even
 * if its sweep is folded. Returns a negative errno from the client; clear the snapshot then too. */
int snapshot_take(Snapshot *snapshot, cgsched_client *client, const Filter *filter, TaskId pinned,
                  const Snapshot *previous);
void snapshot_clear(Snapshot *snapshot);
/* NULL if there is no such row. */
const Row *snapshot_find(const Snapshot *snapshot, TaskId id, bool is_sweep);

/* How many of the row's tasks are in the state. */
uint64_t row_count(const Row *row, State state);
void row_ids(const Row *row, Ids *ids);
