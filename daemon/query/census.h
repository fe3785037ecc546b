/* What became of the ids that a request named but did not select. A range may have holes, or cross
 * other users' tasks, but it must not come to nothing unnoticed. */
#pragma once

#include "daemon/query/select.h"

typedef struct Census {
    Ids open;         /* normalized: the ids to look at */
    Ids remembered;   /* those of them that have not been cleaned away */
    Ids own, foreign; /* those in batches of the selector's owner, and in other batches */
} Census;

/* `given` are the ids as the request has them, and `matches` (normalized) some that were selected.
 * With `counts_cleaned` all the others are looked at, and otherwise only those that may be a
 * mistake. */
void census_init(Census *census, const Selector *selector, const Ids *given, const Ids *matches,
                 bool counts_cleaned);
void census_clear(Census *census);

/* Give it each span of census->open, in order. */
Depth census_depth(const Span *span);
void census_add(Census *census, const Selector *selector, const Span *span);

/* Refuses a single id that was cleaned away, and a range that has only other users' tasks. */
int census_check(const Census *census, const Core *core, const Selector *selector, const Ids *given,
                 const Ids *matches, Error *error);
