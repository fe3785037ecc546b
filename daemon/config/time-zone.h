/* Users' time zones, for tasks that recur. */
#pragma once

#include "base/clock.h"

/* How many microseconds the clocks of a zone are ahead of UTC at a time. `zone` is a value of $TZ,
 * or NULL for the machine's. Call it on the loop's thread only. */
int64_t time_zone_offset(const char *zone, usec_t time);
