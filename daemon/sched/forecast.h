/* What a task will take, from what others of its kind have. */
#pragma once

#include "daemon/model/state.h"

Forecast forecast_of(const Profile *profile);
/* Rounds a size up to one of 16 steps in each power of two. */
uint64_t memory_round_up(uint64_t bytes);

/* The monotonic time by which an attempt should have ended: that of its kind, until it has outlived
 * that, or else its time limit. USEC_INFINITY if neither is known. */
usec_t attempt_expected_end(const Core *core, const Attempt *attempt);
/* The same as a Unix time, which is not before now. */
usec_t attempt_expected_realtime(const Core *core, const Attempt *attempt);
