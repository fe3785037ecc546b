#include "cli/args/moment.h"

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

/* Reads a local date or time of day. Returns false for other text, and for a date such as 30
 * February. */
static bool read_local(const char *text, time_t now, time_t *ret) {
    struct tm time;
    localtime_r(&now, &time);
    time.tm_hour = time.tm_min = time.tm_sec = 0;

    const char *clock = startswith(text, "tomorrow");
    int days_on = clock != NULL;
    clock = clock ?: take_time(text, "%Y-%m-%d", &time);
    bool has_day = clock != NULL;
    if (has_day ? *clock && !(strchr(" T", *clock) && read_clock(clock + 1, &time))
                : !read_clock(text, &time))
        return false;

    for (;; days_on++) {
        struct tm day = time;
        day.tm_mday += days_on;
        day.tm_isdst = -1;
        *ret = mktime(&day);
        if (has_day || *ret > now)
            return *ret >= 0 && (days_on > 0 || day.tm_mday == time.tm_mday);
    }
}

int parse_moment(const char *text, usec_t now, usec_t *ret, Error *error) {
    const char *delay = startswith(text, "now+") ?: startswith(text, "+");
    int64_t seconds;
    time_t local;

    if (streq(text, "now"))
        *ret = now;
    else if (*text == '@' && parse_integer(text + 1, &seconds, NULL) >= 0 && seconds >= 0 &&
             seconds < INT64_MAX / (int64_t)USEC_PER_SEC)
        *ret = (usec_t)seconds * USEC_PER_SEC;
    else if (!delay && read_local(text, (time_t)(now / USEC_PER_SEC), &local))
        *ret = (usec_t)local * USEC_PER_SEC;
    /* "12-25" is more likely a date than days and hours. */
    else if ((delay || !strpbrk(text, ":-")) && parse_duration(delay ?: text, ret, NULL) >= 0)
        *ret += now;
    else
        return error_set(error, ERROR_INVALID,
                         "'%s' is not a delay or a time such as 30m, 22:00, 'tomorrow 08:00' or "
                         "2031-05-01T08:00",
                         text);
    return 0;
}
