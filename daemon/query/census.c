#include "daemon/query/census.h"

void census_init(Census *census, const Selector *selector, const Ids *given, const Ids *matches,
                 bool counts_cleaned) {
    *census = (Census){0};
    if (counts_cleaned && selector->named) {
        ids_add_except(&census->open, &selector->ids, matches);
        return;
    }
    for (const IdRange *range = given->ranges; range && range < given->ranges + given->n; range++)
        if ((range->first == range->last || selector->wants_own) && !ids_overlap(matches, *range))
            ids_add_range(&census->open, range->first, range->last);
    ids_normalize(&census->open);
}

void census_clear(Census *census) {
    ids_clear(&census->open);
    ids_clear(&census->remembered);
    ids_clear(&census->own);
    ids_clear(&census->foreign);
}

Depth census_depth(const Span *span) {
    return span->batch->n_forgotten == 0 || batch_is_forgotten(span->batch) ? DEPTH_SUMMARY
                                                                            : DEPTH_TASKS;
}

void census_add(Census *census, const Selector *selector, const Span *span) {
    const Batch *batch = span->batch;
    ids_add_range(batch->owner == selector->owner ? &census->own : &census->foreign,
                  span->range.first, span->range.last);
    span_add_remembered(span, &census->remembered);
}

int census_check(const Census *census, const Core *core, const Selector *selector, const Ids *given,
                 const Ids *matches, Error *error) {
    for (const IdRange *range = given->ranges; range && range < given->ranges + given->n; range++) {
        IdRange foreign;
        if (ids_overlap(matches, *range))
            continue;
        if (range->first == range->last && !ids_contains(&census->remembered, range->first))
            return core_no_such_task(core, range->first, error);
        if (selector->wants_own && !ids_overlap(&census->own, *range) &&
            ids_next_range(&census->foreign, range->first, false, &foreign) &&
            foreign.first <= range->last)
            return error_set(error, ERROR_ACCESS_DENIED,
                             "task %" PRIu64
                             " belongs to another user\nwith --all-users anyone can "
                             "wait for it, and an administrator can change it",
                             foreign.first);
    }
    return 0;
}
