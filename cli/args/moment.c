#include "cli/args/moment.h"

#include "base/alloc.h"
#include "base/units.h"

/* Works on a copy, as strptime() changes the fields that it has read even if it then fails. */
static const char *take_time(const char *text, const char *format, struct tm *time) {
    struct tm read = *time;
    const char *rest = strptime(text, format, &read);
    if (rest)
        *time = read;
    return rest;
}

static bool read_clock(const char *text, struct tm *time) {
    const char *rest = take_time(text, "%H:%M:%S", time) ?: take_time(text, "%H:%M", time);
    return rest && !*rest;
}

typedef enum Direction {
    BACKWARDS = -1,
    FORWARDS = 1,
} Direction;

/* Takes a word for a day, such as "yesterday", and gives its distance from today in days. */
static const char *take_day_word(const char *text, Direction direction, int *ret_days) {
    const char *rest = startswith(text, direction == FORWARDS ? "tomorrow" : "yesterday");
    *ret_days = rest ? direction : 0;
    return rest || direction == FORWARDS ? rest : startswith(text, "today");
}

typedef struct LocalTime {
    time_t unix_time;
    time_t shift; /* how much later the clock then reads than was asked for */
} LocalTime;

/* Reads a local date, or a time of day, which is the nearest in that direction. Returns false for
 * other text, and for a date such as 30 February. */
static bool read_local(const char *text, time_t now, Direction direction, LocalTime *ret) {
    struct tm time;
    localtime_r(&now, &time);
    time.tm_hour = time.tm_min = time.tm_sec = 0;

    int days_on;
    const char *clock =
        take_day_word(text, direction, &days_on) ?: take_time(text, "%Y-%m-%d", &time);
    bool has_day = clock != NULL;
    if (has_day ? *clock && !(strchr(" T", *clock) && read_clock(clock + 1, &time))
                : !read_clock(text, &time))
        return false;

    for (;; days_on += direction) {
        struct tm day = time;
        day.tm_mday += days_on;
        day.tm_isdst = -1;
        struct tm asked = day;
        time_t at = mktime(&day);
        struct tm shown = day;
        *ret = (LocalTime){at, timegm(&shown) - timegm(&asked)};
        if (has_day || (direction == FORWARDS ? at > now : at <= now))
            return at >= 0 && (days_on != 0 || day.tm_mday == time.tm_mday);
    }
}

/* Reads "1935388800" or "1935388800.25". Digits past the microseconds are dropped. */
static bool read_unix_time(const char *text, usec_t *ret) {
    const char *point = strchrnul(text, '.'), *digit = point + (*point == '.');
    _cleanup_free_ char *whole = xasprintf("%.*s", (int)(point - text), text);
    int64_t seconds;
    if (parse_integer(whole, &seconds, NULL) < 0 || seconds < 0 ||
        seconds >= INT64_MAX / (int64_t)USEC_PER_SEC ||
        (*point && (*text == '-' || !*digit || digit[strspn(digit, "0123456789")])))
        return false;

    *ret = (usec_t)seconds * USEC_PER_SEC;
    for (usec_t unit = USEC_PER_SEC / 10; *digit; unit /= 10)
        *ret += (usec_t)(*digit++ - '0') * unit;
    return true;
}

static bool read_moment(const char *text, usec_t now, Direction direction, usec_t *ret) {
    const char *sign = startswith(text, "now") ?: text;
    const char *duration = startswith(sign, direction == FORWARDS ? "+" : "-");
    LocalTime local;
    usec_t distance;

    if (*text == '@')
        return read_unix_time(text + 1, ret);
    if (streq(text, "now"))
        *ret = now;
    else if (!duration && read_local(text, (time_t)(now / USEC_PER_SEC), direction, &local))
        *ret = (usec_t)local.unix_time * USEC_PER_SEC;
    /* "12-25" is more likely a date than days and hours. */
    else if ((duration || !strpbrk(text, ":-")) &&
             parse_duration(duration ?: text, &distance, NULL) >= 0)
        *ret = direction == FORWARDS ? now + distance : saturating_sub(now, distance);
    else
        return false;
    return true;
}

int parse_moment(const char *text, usec_t now, usec_t *ret, Error *error) {
    if (read_moment(text, now, FORWARDS, ret))
        return 0;
    return error_set(error, ERROR_INVALID,
                     "'%s' is not a delay or a time such as 30m, 22:00, 'tomorrow 08:00' or "
                     "2031-05-01T08:00",
                     text);
}

int parse_past_moment(const char *text, usec_t now, usec_t *ret, Error *error) {
    if (read_moment(text, now, BACKWARDS, ret))
        return 0;
    return error_set(error, ERROR_INVALID,
                     "'%s' is not an age or a time such as 2h, 30d, 08:00, yesterday, "
                     "2025-05-01T08:00 or @1746086400",
                     text);
}

usec_t moment_shift(const char *text, usec_t now) {
    LocalTime local;
    bool is_local = read_local(text, (time_t)(now / USEC_PER_SEC), FORWARDS, &local);
    return is_local ? (usec_t)MAX(local.shift, 0) * USEC_PER_SEC : 0;
}
