/* The local executor's part in prefetched starts.
 *
 * For a sweep of very short tasks, the core starts some attempts before they have a slot. The
 * keeper holds each until a task of the same prefetch group succeeds (keeper/prefetch.h), so the
 * slot does not wait for the daemon. */
#pragma once

#include "daemon/exec/local/state.h"

/* Whether the start is prefetched, but the present keeper is too old to hold it. */
bool prefetch_is_unsupported(const Local *local, const Attempt *attempt);
void prefetch_add_to_request(const Run *run, Dict *request);
/* Passes EFFECT_PROCEED or EFFECT_RECALL on to the keeper. Returns the other effects. */
unsigned prefetch_control(Run *run, unsigned effects);
/* The keeper reports the end of a run, and may say who has taken its cores. */
void prefetch_on_ended(Run *run, const Dict *state);
/* The keeper has given a prefetched start back without running it. */
void prefetch_on_recalled(Local *local, const Dict *message);
