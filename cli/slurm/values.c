#include "cli/slurm/values.h"

#include <ctype.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/text.h"
#include "protocol/limits.h"

#define MINUTE 60
#define HOUR 3600
#define DAY 86400

/* Takes up to nine digits, so that no sum or product of a few of them overflows. */
static bool take_number(const char **cursor, uint64_t *ret) {
    size_t n = strspn(*cursor, "0123456789");
    if (n == 0 || n > 9)
        return false;
    *ret = strtoull(*cursor, NULL, 10);
    *cursor += n;
    return true;
}

static bool take_char(const char **cursor, char wanted) {
    bool found = **cursor == wanted;
    *cursor += found;
    return found;
}

int slurm_parse_time(const char *text, uint64_t *ret_seconds, Error *error) {
    if (streq(text, "-1") || strcasecmp(text, "UNLIMITED") == 0 ||
        strcasecmp(text, "INFINITE") == 0) {
        *ret_seconds = 0;
        return 0;
    }
    const char *p = text;
    uint64_t days = 0, parts[3] = {0};
    size_t n = 0;
    bool has_days = strchr(text, '-'),
         ok = !has_days || (take_number(&p, &days) && take_char(&p, '-'));
    while (ok && n < ELEMENTSOF(parts) && (n == 0 || take_char(&p, ':')))
        ok = take_number(&p, &parts[n++]);
    if (!ok || *p)
        return error_set(error, ERROR_INVALID,
                         "'%s' is not a time: write M, M:S, H:M:S, D-H, D-H:M or D-H:M:S", text);

    uint64_t seconds = has_days || n == 3
                           ? days * DAY + parts[0] * HOUR + parts[1] * MINUTE + parts[2]
                           : parts[0] * MINUTE + parts[1];
    *ret_seconds = DIV_ROUND_UP(seconds, MINUTE) * MINUTE;
    return 0;
}

int slurm_parse_memory(const char *text, uint64_t *ret_bytes, Error *error) {
    static const char units[] = "KMGT";
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    const char *unit = strchr(units, *end ? toupper((unsigned char)*end) : 'M');
    if (!isdigit((unsigned char)*text) || !unit ||
        (*end && end[1] && strcasecmp(end + 1, "B") != 0))
        return error_set(
            error, ERROR_INVALID,
            "'%s' is not a size: write a whole number, with K, M (the default), G or T", text);
    int shift = 10 * (int)(unit - units + 1);
    if (number > (UINT64_C(1) << 60) >> shift)
        return error_set(error, ERROR_INVALID, "'%s' is too large", text);
    *ret_bytes = DIV_ROUND_UP(number << shift, MIB) * MIB;
    return 0;
}

/* Reads "+90", "-2days" or nothing. */
static bool read_offset(const char *text, time_t *ret) {
    static const struct {
        const char *name;
        time_t seconds;
    } units[] = {
        {"seconds", 1}, {"minutes", MINUTE}, {"hours", HOUR}, {"days", DAY}, {"weeks", 7L * DAY}};
    int sign = take_char(&text, '-') ? -1 : take_char(&text, '+');
    uint64_t number = 0;
    if (sign != 0 ? !take_number(&text, &number) : *text != '\0')
        return false;
    text += strspn(text, " ");
    for (size_t i = 0; i < ELEMENTSOF(units); i++)
        if (strncasecmp(units[i].name, text, strlen(text)) == 0) {
            *ret = sign * (time_t)number * units[i].seconds;
            return true;
        }
    return false;
}

/* Takes the first of the formats that fits. strptime() changes fields even if it then fails. */
static bool take_format(const char **cursor, const char *const *formats, struct tm *time) {
    for (; *formats; formats++) {
        struct tm read = *time;
        const char *rest = strptime(*cursor, *formats, &read);
        if (rest && (!*rest || strchr("T- ", *rest))) {
            *cursor = rest + (*rest != '\0');
            *time = read;
            return true;
        }
    }
    return false;
}

static bool take_clock(const char **cursor, struct tm *time) {
    static const char *const formats[] = {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M", NULL};
    static const struct {
        const char *name;
        int hour;
    } names[] = {{"midnight", 0}, {"elevenses", 11}, {"noon", 12}, {"fika", 15}, {"teatime", 16}};
    for (size_t i = 0; i < ELEMENTSOF(names); i++)
        if (strcasecmp(*cursor, names[i].name) == 0) {
            *cursor += strlen(*cursor);
            time->tm_hour = names[i].hour;
            return true;
        }
    return take_format(cursor, formats, time);
}

static bool read_moment(const char *text, bool is_past, time_t *ret) {
    static const char *const dates[] = {"%Y-%m-%d", "%m/%d/%y", "%m.%d.%y",
                                        "%m%d%y",   "today",    NULL};
    static const char *const yearless_dates[] = {"%m/%d", "%m.%d", "%m%d", NULL};
    time_t now = time(NULL), offset;
    if (strncasecmp(text, "now", 3) == 0) {
        if (!read_offset(text + 3, &offset))
            return false;
        *ret = MAX(now + offset, 1);
        return true;
    }

    struct tm day;
    localtime_r(&now, &day);
    const int this_month = day.tm_mon;
    day.tm_hour = day.tm_min = day.tm_sec = 0;
    bool is_tomorrow = take_format(&text, (const char *[]){"tomorrow", NULL}, &day);
    bool has_day = is_tomorrow || take_format(&text, dates, &day);
    bool lacks_year = !has_day && take_format(&text, yearless_dates, &day);
    if ((!take_clock(&text, &day) && !has_day && !lacks_year) || *text)
        return false;

    /* What is left out is filled in so that a start lies ahead, and a past date behind. */
    struct tm then = day;
    then.tm_isdst = -1;
    time_t plain = mktime(&then);
    bool is_next_day = is_tomorrow || (!has_day && !lacks_year && !is_past && plain < now);
    if (lacks_year)
        day.tm_year += is_past ? -(day.tm_mon > this_month) : plain < now;
    then = day;
    then.tm_mday += is_next_day;
    then.tm_isdst = -1;
    *ret = MAX(mktime(&then), 1);
    return is_next_day || then.tm_mday == day.tm_mday; /* which 30 February is not */
}

int slurm_parse_moment(const char *text, bool is_past, time_t *ret, Error *error) {
    if (read_moment(text, is_past, ret))
        return 0;
    return error_set(error, ERROR_INVALID,
                     "'%s' is not a time such as now%c1hour, 16:00, midnight or 2031-05-01T08:00",
                     text, is_past ? '-' : '+');
}

int slurm_parse_indexes(const char *text, Ids *indexes, uint64_t *ret_throttle, Error *error) {
    const char *p = text;
    uint64_t count = 0, throttle = 0;
    bool ok, has_bracket = take_char(&p, '[');
    do {
        uint64_t first = 0, step = 1;
        ok = take_number(&p, &first);
        uint64_t last = first;
        if (ok && take_char(&p, '-'))
            ok = take_number(&p, &last) && (!take_char(&p, ':') || take_number(&p, &step));
        if (!(ok = ok && step > 0 && last >= first))
            break;
        count += (last - first) / step + 1;
        if (count > LIMIT_REQUEST_TASKS)
            return error_set(error, ERROR_LIMIT, "the array is too large: the limit is %d indexes",
                             LIMIT_REQUEST_TASKS);
        if (step == 1)
            ids_add_range(indexes, first, last);
        for (uint64_t index = first; step > 1 && index <= last; index += step)
            ids_add(indexes, index);
        /* A list that a loop has printed may have a blank after each comma, and end with one. */
    } while (take_char(&p, ',') && *(p += strspn(p, " ")) && *p != '%');

    has_bracket = has_bracket && !take_char(&p, ']');
    if (!ok || (take_char(&p, '%') && !take_number(&p, &throttle)) ||
        (has_bracket && !take_char(&p, ']')) || *p)
        return error_set(error, ERROR_INVALID,
                         "'%s' is not a list of indexes such as 0-99, 1,5,9, 0-99:10 or 0-99%%4",
                         text);
    ids_normalize(indexes);
    if (indexes->failed)
        out_of_memory();
    *ret_throttle = throttle;
    return 0;
}

uint64_t slurm_index_step(const Ids *indexes) {
    uint64_t step = indexes->n > 1 ? indexes->ranges[1].first - indexes->ranges[0].first : 1;
    for (size_t i = 0; i < indexes->n; i++)
        if (range_size(indexes->ranges[i]) > 1 ||
            indexes->ranges[i].first != indexes->ranges[0].first + i * step)
            return 1;
    return step;
}

void slurm_format_indexes(const Ids *indexes, Buffer *out) {
    /* Slurm gives a step only from this many indexes on. */
    uint64_t step = indexes->n > 5 ? slurm_index_step(indexes) : 1;
    if (step > 1)
        buffer_printf(out, "%" PRIu64 "-%" PRIu64 ":%" PRIu64, indexes->ranges[0].first,
                      indexes->ranges[indexes->n - 1].last, step);
    else
        ids_format(indexes, 0, out);
}

Formatted slurm_format_time(uint64_t seconds) {
    Formatted out;
    int n =
        seconds >= DAY ? snprintf(out.text, sizeof(out.text), "%" PRIu64 "-", seconds / DAY) : 0;
    snprintf(out.text + n, sizeof(out.text) - (size_t)n, "%02d:%02d:%02d",
             (int)(seconds % DAY / HOUR), (int)(seconds % HOUR / MINUTE), (int)(seconds % MINUTE));
    return out;
}

Formatted slurm_format_short_time(uint64_t seconds) {
    Formatted out = slurm_format_time(seconds);
    size_t cut = seconds < HOUR ? strlen("00:") : 0;
    cut += out.text[cut] == '0';
    memmove(out.text, out.text + cut, sizeof(out.text) - cut);
    return out;
}

Formatted slurm_format_moment(time_t moment, const char *unknown) {
    const char *format = getenv("SLURM_TIME_FORMAT");
    Formatted out = {0};
    struct tm local;
    if (moment == 0 || !localtime_r(&moment, &local)) {
        snprintf(out.text, sizeof(out.text), "%s", unknown);
        return out;
    }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    if (!format || !strchr(format, '%') ||
        strftime(out.text, sizeof(out.text), format, &local) == 0)
        strftime(out.text, sizeof(out.text), "%FT%T", &local);
#pragma GCC diagnostic pop
    return out;
}

Formatted slurm_format_memory(uint64_t bytes) {
    const char *unit = "MGT";
    uint64_t number = DIV_ROUND_UP(bytes, MIB);
    for (; number > 0 && number % 1024 == 0 && unit[1]; unit++)
        number /= 1024;
    Formatted out;
    snprintf(out.text, sizeof(out.text), "%" PRIu64 "%.*s", number, number > 0, unit);
    return out;
}

bool slurm_list_has(const char *list, const char *wanted) {
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen(wanted) && strncmp(list, wanted, length) == 0)
            return true;
    }
    return false;
}
