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

/* A view of one range, which lasts as long as the enclosing block. */
#define IDS(first, last) (&(Ids){.ranges = &(IdRange){(first), (last)}, .n = 1})

static inline uint64_t range_size(IdRange range) {
    return range.last - range.first + 1;
}

/* The result has first > last if they do not overlap. */
static inline IdRange range_intersect(IdRange a, IdRange b) {
    return (IdRange){MAX(a.first, b.first), MIN(a.last, b.last)};
}

/* Its first n ids, or in reverse its last; n is at least 1. */
static inline IdRange range_take(IdRange range, uint64_t n, bool reverse) {
    n = MIN(n, range_size(range));
    return reverse ? (IdRange){range.last - n + 1, range.last}
                   : (IdRange){range.first, range.first + n - 1};
}

/* The id that comes after it, in either direction. */
static inline TaskId range_next(IdRange range, bool reverse) {
    return reverse ? range.first - 1 : range.last + 1;
}

void ids_clear(Ids *ids);
#define _cleanup_ids_ _cleanup_(ids_clear)

void ids_add_range(Ids *ids, TaskId first, TaskId last);
void ids_add_all(Ids *ids, const Ids *more);

static inline void ids_add(Ids *ids, TaskId id) {
    ids_add_range(ids, id, id);
}

/* Sorts the ranges and merges those that touch. */
void ids_normalize(Ids *ids);

/* These are for normalized ids only. */
bool ids_contains(const Ids *ids, TaskId id);
/* The index of the first range that ends at or after `id`; ids->n if there is none. */
size_t ids_position(const Ids *ids, TaskId id);
bool ids_overlap(const Ids *ids, IdRange range);
/* The first range, or in reverse the last, of the ids from `from` on in that direction. */
bool ids_next_range(const Ids *ids, TaskId from, bool reverse, IdRange *ret);
/* Appends those of `ids` that lie in the range. */
void ids_add_within(Ids *out, const Ids *ids, IdRange range);
/* Appends those of `ids` that are not in `excluded`. */
void ids_add_except(Ids *out, const Ids *ids, const Ids *excluded);

/* Saturates at UINT64_MAX. */
uint64_t ids_count(const Ids *ids);

/* Appends "7", "7-106" or "3,5" to ids. Commas and white space separate. The word "last" stands for
 * `last`, and is an error if that is NULL or empty. */
int ids_parse(Ids *ids, const char *text, const Ids *last, Error *error);
/* Fails if the list has more ranges than a request may. */
int ids_check_room(const Ids *ids, Error *error);
/* Appends "3,5-9". Past `max_ranges` ranges (0 for no bound) it ends with ",...". */
void ids_format(const Ids *ids, size_t max_ranges, Buffer *out);

/* Two nested loops, so `break` leaves only the current range. */
#define IDS_FOREACH(id, ids)                                                                       \
    for (size_t id##_range = 0; id##_range < (ids)->n; id##_range++)                               \
        for (TaskId id = (ids)->ranges[id##_range].first; id <= (ids)->ranges[id##_range].last;    \
             id++)
