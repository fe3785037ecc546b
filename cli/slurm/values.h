/* Times, sizes and lists as Slurm reads and writes them. */
#pragma once

#include "base/alloc.h"
#include "base/units.h"
#include "protocol/ids.h"

#define MIB (UINT64_C(1) << 20)
#define MOST_PRIORITY INT64_C(1000000000) /* of the scheduler's option "priority" */

/* Reads M, M:S, H:M:S, D-H, D-H:M or D-H:M:S, and rounds up to minutes. 0, -1, UNLIMITED and
 * INFINITE give 0, which is no limit. */
int slurm_parse_time(const char *text, uint64_t *ret_seconds, Error *error);
/* Reads a whole number with K, M, G or T, by default M, and rounds up to MiB. */
int slurm_parse_memory(const char *text, uint64_t *ret_bytes, Error *error);
/* Reads a point in time, such as now+1hour, 16:00, noon or 2031-05-01T08:00. A time of day alone is
 * the next one, or with `is_past` that of today. */
int slurm_parse_moment(const char *text, bool is_past, time_t *ret, Error *error);
/* Reads indexes such as 1,3-15:4 into a set. `ret_throttle` gets the number after a '%', or 0. */
int slurm_parse_indexes(const char *text, Ids *indexes, uint64_t *ret_throttle, Error *error);
/* The distance between the indexes of a set that is evenly spaced; otherwise 1. */
uint64_t slurm_index_step(const Ids *indexes);
/* Appends a set as Slurm does: "1,3-5", or "0-20:4" if it is evenly spaced. */
void slurm_format_indexes(const Ids *indexes, Buffer *out);

/* "1-02:03:04", "02:03:04"; the short form drops what it can of "00:0". */
Formatted slurm_format_time(uint64_t seconds);
Formatted slurm_format_short_time(uint64_t seconds);
/* Local time as 2031-05-01T08:00:00, or as $SLURM_TIME_FORMAT says; `unknown` for 0. */
Formatted slurm_format_moment(time_t moment, const char *unknown);
/* In the largest unit that keeps it whole: "1500M", "4G". */
Formatted slurm_format_memory(uint64_t bytes);

/* Visits the items of a list with separators, other than empty ones. `item` is a writable copy. */
#define ITEM_FOREACH(item, list, separators)                                                       \
    for (_cleanup_free_ char *item##_copy = xstrdup(list); item##_copy;                            \
         free(TAKE_PTR(item##_copy)))                                                              \
        for (char *item##_rest = NULL, *item = strtok_r(item##_copy, separators, &item##_rest);    \
             item; item = strtok_r(NULL, separators, &item##_rest))

/* Whether a list with commas has the item. */
bool slurm_list_has(const char *list, const char *wanted);
