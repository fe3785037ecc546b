/* If the first task does not fit, what it lacks is reserved for it, and a later task is backfilled
 * only if that cannot delay it. */
#pragma once

#include "daemon/sched/search.h"

/* Monotonic: when enough attempts should have ended for a task of the spec to fit. It is a guess
 * if one of them has no known end. */
usec_t expected_fit(const Core *core, const Spec *spec, bool *ret_is_guess);

/* Makes, keeps or drops Core.reservation. `fitting` is the first task that fits, if any does. */
void reservation_update(Search *search, const Ranked *fitting);

/* The rest are for when there is a reservation, and test a need of search->like. */
bool ends_before_reserved(Search *search, const Need *need);
/* Whether the reserved task could pre-empt it, and so get back all that it lacks. */
bool yields_to_reserved(const Search *search, const Need *need);
bool cannot_delay_reserved(Search *search, const Need *need);

Finder first_to_backfill;
