/* Points in time as people write them, for --begin, --since and --until. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

/* Reads a delay ("30m", "+2h", "now+1hour"), the next time that the clock shows "22:00", a local
 * date ("2031-05-01", "2031-05-01 08:00", "tomorrow 08:00"), or Unix seconds ("@1935388800"). */
int parse_moment(const char *text, usec_t now, usec_t *ret, Error *error);
/* The same, looking backwards: an age ("30d", "-2h", "now-2h"), the last time that the clock showed
 * "08:00", a local date ("2025-05-01", "today", "yesterday 08:00"), or Unix seconds. A date alone
 * is the midnight at its start. */
int parse_past_moment(const char *text, usec_t now, usec_t *ret, Error *error);
/* How far parse_moment() moves a time that summer time skips: an hour, if 02:30 becomes 03:30. It
 * is 0 for any other text. */
usec_t moment_shift(const char *text, usec_t now);
