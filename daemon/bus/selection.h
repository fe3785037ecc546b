/* The steps by which a call finds its tasks, which may be many or archived.
 *
 * Each runs `next` when it has finished, at once or in a later turn, and returns as a step does. In
 * between, other requests may change the core. */
#pragma once

#include "daemon/bus/call-quota.h"
#include "daemon/history/bulk.h"
#include "daemon/history/usage.h"

/* Sets call->selector from the request. */
int call_read_selector(Call *call, SelectFor purpose);
/* Puts the selector's matches into call->ids, and goes on as call_check_named() does. `scan` is
 * NULL, or has other callbacks, which keep the matches only if they call call_add_matches(). */
int call_select(Call *call, const Scan *scan, CallStep *next);
bool call_add_matches(void *call, const Span *span);
/* Refuses the ids that the request named in vain, given that those of call->ids match. If the
 * method has METHOD_COUNTS_CLEANED, the reply gets "cleaned". */
int call_check_named(Call *call, CallStep *next);
/* Calls `use` with the task that "id" names, which must be the caller's and may be a copy. What it
 * returns is the step's result. */
int call_use_own_task(Call *call, int (*use)(Call *call, const Task *task));

/* The jobs of daemon/history, with the call as their userdata. What call_load() has loaded stays
 * until the next one, or the call's end. A change goes on even if the client leaves. */
int call_yield(Call *call, CallStep *next);
int call_scan(Call *call, const Scan *scan, CallStep *next);
int call_find_newest(Call *call, size_t n, CallStep *next); /* into call->ids */
int call_load(Call *call, Needs *needs, CallStep *next);
int call_load_ids(Call *call, const Ids *ids, unsigned links, CallStep *next);
int call_change(Call *call, const Bulk *bulk, CallStep *next);
int call_sum_usage(Call *call, UsageQuery *query, CallStep *next);
