/* Under a cap, small tasks would pass a large one for ever. So if an earlier task waits for what a
 * later one would take of a cap, that is held back, unless the later one ends in time.
 *
 * A user's own cap holds back only for a task of higher priority, as they can order their own. */
#pragma once

#include "daemon/sched/search.h"

/* As search_best(). What it holds back on the way stays so for the rest of the search. */
Ranked search_past_held_back(Search *search, const Query *query);

/* What a task of the spec is kept from; its `spec` is NULL if there is nothing. */
HeldBack held_back_from(Search *search, Spec *spec);
