/* Numbers, sizes, times and shares, as people write them. */
#pragma once

#include "base/clock.h"
#include "base/error.h"

/* Fractional amounts are counted in thousandths. */
#define MILLI 1000

/* Each parser takes the whole text, gives a value of at most INT64_MAX, and on failure sets a
 * one-line ERROR_INVALID that quotes the text. */
int parse_integer(const char *text, int64_t *ret, Error *error);
int parse_boolean(const char *text, bool *ret, Error *error);
/* "2", "0.25" */
int parse_milli(const char *text, uint64_t *ret, Error *error);
/* "512M", "4GiB", "1.5g", "100B", "0" */
int parse_size(const char *text, uint64_t *ret, Error *error);
/* The same, or "auto:8G", or "auto", for which the size is 0. */
int parse_size_or_auto(const char *text, uint64_t *ret, bool *ret_is_auto, Error *error);
/* "100ms", "1h30m", "2d", "01:30:00", "2-12", "2-12:30", "2-12:30:00", "0" */
int parse_duration(const char *text, usec_t *ret, Error *error);

/* Returned by value, so that `format_size(n).text` can be an argument of printf(). */
typedef struct Formatted {
    char text[32];
} Formatted;

Formatted format_milli(uint64_t milli);
Formatted format_size(uint64_t bytes);
Formatted format_duration(usec_t duration);
