/* Points in time as people write them, for --begin. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

/* Reads a delay ("30m", "+2h", "now+1hour"), the next time that the clock shows "22:00", a local
 * date ("2031-05-01", "2031-05-01 08:00", "tomorrow 08:00"), or Unix seconds ("@1935388800"). */
int parse_moment(const char *text, usec_t now, usec_t *ret, Error *error);
