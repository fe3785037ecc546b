/* The options "when" and "when-any": lists of conditions on earlier tasks, such as "started:7+5m"
 * or "not-done:3-5". A task starts once all of the first list hold, and one of the second.
 *
 * The graph has an edge from each task that a condition names, and reports that task's changes to
 * the condition, which only counts them. */
#pragma once

#include "daemon/core/core.h"

/* Refuses conditions that are badly written, or too many. */
int conditions_check(const Dict *record, Error *error);
/* Appends the tasks that the conditions name. It passes over those that are badly written. */
void conditions_add_ids(const Dict *record, Ids *ids);
/* Makes the batch's conditions from its record, and appends their edges to the batch's. */
void conditions_connect(const Core *core, Batch *batch);

/* Adds a prerequisite to the counts of the edge's condition, as its `told` members describe it. */
void condition_count(const Edge *edge, const Task *source);
/* Counts it anew after those have changed. Returns whether the batch's `prospect` has changed. */
bool condition_recount(const Edge *edge, const Task *source, DependencyStatus old,
                       bool was_running);
/* Works out the batch's `prospect` from the counts. Returns whether it has changed. */
bool conditions_review(Batch *batch);
