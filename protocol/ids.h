/* Task ids as a list of ranges.
 *
 * Ranges keep the order in which they were added, which matters for inputs and for joining sweeps.
 * ids_normalize() makes a set of them. As with Buffer, running out of memory sets `failed`. */
#pragma once

#include <inttypes.h>

#include "base/buffer.h"
#include "protocol/error.h"

typedef uint64_t TaskId;

#define TASK_ID_MAX ((TaskId)1 << 53) /* the largest that a JSON reader's double holds exactly */

typedef struct IdRange {
    TaskId first, last;
} IdRange;

typedef struct Ids {
    IdRange *ranges;
    size_t n, capacity;
    bool failed;
} Ids;

void ids_clear(Ids *ids);
#define _cleanup_ids_ _cleanup_(ids_clear)

void ids_add_range(Ids *ids, TaskId first, TaskId last);
void ids_add_all(Ids *ids, const Ids *more);

static inline void ids_add(Ids *ids, TaskId id) {
    ids_add_range(ids, id, id);
}

/* Sorts the ranges and merges those that touch. */
void ids_normalize(Ids *ids);
/* For normalized ids only. */
bool ids_contains(const Ids *ids, TaskId id);
/* Saturates at UINT64_MAX. */
uint64_t ids_count(const Ids *ids);

/* Appends "7", "7-106" or "3,5" to ids. Commas and white space separate. The word "last" stands for
 * `last`, and is an error if that is NULL or empty. */
int ids_parse(Ids *ids, const char *text, const Ids *last, Error *error);
/* Appends "3,5-9". Past `max_ranges` ranges (0 for no bound) it ends with ",...". */
void ids_format(const Ids *ids, size_t max_ranges, Buffer *out);

/* Two nested loops, so `break` leaves only the current range. */
#define IDS_FOREACH(id, ids)                                                                       \
    for (size_t id##_range = 0; id##_range < (ids)->n; id##_range++)                               \
        for (TaskId id = (ids)->ranges[id##_range].first; id <= (ids)->ranges[id##_range].last;    \
             id++)
