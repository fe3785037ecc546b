#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#define USEC_PER_MINUTE (60 * USEC_PER_SEC)
#define USEC_PER_HOUR (60 * USEC_PER_MINUTE)
#define USEC_PER_DAY (24 * USEC_PER_HOUR)

static const char size_prefixes[] = "BKMGTPE";

/* A decimal number without sign or exponent: digits / divisor. */
typedef struct Decimal {
    unsigned __int128 digits;
    uint64_t divisor;
} Decimal;

static bool take_decimal(const char **cursor, Decimal *ret) {
    Decimal number = {.divisor = 1};
    bool in_fraction = false, any = false;
    const char *p = *cursor;

    for (; isdigit((unsigned char)*p) || (*p == '.' && !in_fraction); p++) {
        if (*p == '.') {
            in_fraction = true;
            continue;
        }
        any = true;
        if (in_fraction && number.divisor >= 1000000000)
            continue;
        if (number.digits <= UINT64_MAX) /* past that it is too large whatever follows */
            number.digits = number.digits * 10 + (unsigned)(*p - '0');
        if (in_fraction)
            number.divisor *= 10;
    }
    *cursor = p;
    *ret = number;
    return any;
}

/* Rounds up, so that nothing but zero becomes zero, and saturates. */
static uint64_t scale(Decimal number, uint64_t unit) {
    if (number.digits > UINT64_MAX)
        return UINT64_MAX;
    unsigned __int128 value = DIV_ROUND_UP(number.digits * unit, number.divisor);
    return value > UINT64_MAX ? UINT64_MAX : (uint64_t)value;
}

static int finish(const char *text, uint64_t value, uint64_t *ret, Error *error) {
    if (value > INT64_MAX)
        return error_set(error, ERROR_INVALID, "'%s' is too large", text);
    *ret = value;
    return 0;
}

int parse_integer(const char *text, int64_t *ret, Error *error) {
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (end == text || *end || isspace((unsigned char)*text))
        return error_set(error, ERROR_INVALID, "'%s' is not a whole number", text);
    if (errno != 0)
        return error_set(error, ERROR_INVALID, "'%s' is too large", text);
    *ret = value;
    return 0;
}

int parse_boolean(const char *text, bool *ret, Error *error) {
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < ELEMENTSOF(words); i++)
        if (strcasecmp(text, words[i]) == 0) {
            *ret = i % 2;
            return 0;
        }
    return error_set(error, ERROR_INVALID, "'%s' is neither yes nor no", text);
}

int parse_milli(const char *text, uint64_t *ret, Error *error) {
    const char *p = text;
    Decimal number;
    if (!take_decimal(&p, &number) || *p)
        return error_set(error, ERROR_INVALID, "'%s' is not a number such as 2 or 0.5", text);
    if (number.digits > 0 && number.digits * MILLI < number.divisor)
        return error_set(error, ERROR_INVALID, "'%s' is less than the smallest share, 0.001", text);

    /* Rounded down, so that three times 0.3333 fits in 1. */
    number.digits = number.digits * MILLI / number.divisor;
    number.divisor = 1;
    return finish(text, scale(number, 1), ret, error);
}

/* The bytes in "G", "GB" or "GiB", in any case; 0 if it is no unit. */
static uint64_t size_unit(const char *unit) {
    const char *prefix = *unit ? strchr(size_prefixes, toupper((unsigned char)*unit)) : NULL;
    if (!prefix)
        return 0;
    if (unit[1] && (prefix == size_prefixes ||
                    (strcasecmp(unit + 1, "b") != 0 && strcasecmp(unit + 1, "ib") != 0)))
        return 0;
    return UINT64_C(1) << (10 * (prefix - size_prefixes));
}

int parse_size(const char *text, uint64_t *ret, Error *error) {
    const char *p = text;
    Decimal number;
    bool valid = take_decimal(&p, &number);
    if (valid && !*p) {
        if (number.digits == 0)
            return finish(text, 0, ret, error);
        return error_set(error, ERROR_INVALID, "the size '%s' has no unit: write %sM or %sG", text,
                         text, text);
    }

    uint64_t unit = size_unit(p + strspn(p, " "));
    if (!valid || unit == 0)
        return error_set(error, ERROR_INVALID, "'%s' is not a size such as 512M, 4G or 1.5GiB",
                         text);
    return finish(text, scale(number, unit), ret, error);
}

static usec_t take_time_unit(const char **cursor) {
    static const struct {
        usec_t usec;
        const char *names[6];
    } units[] = {
        {1, {"us"}},
        {USEC_PER_MSEC, {"ms"}},
        {USEC_PER_SEC, {"s", "sec", "secs", "second", "seconds"}},
        {USEC_PER_MINUTE, {"m", "min", "mins", "minute", "minutes"}},
        {USEC_PER_HOUR, {"h", "hr", "hour", "hours"}},
        {USEC_PER_DAY, {"d", "day", "days"}},
        {7 * USEC_PER_DAY, {"w", "week", "weeks"}},
    };
    const char *word = *cursor + strspn(*cursor, " ");
    size_t length = 0;
    while (isalpha((unsigned char)word[length]))
        length++;
    *cursor = word + length + strspn(word + length, " ");

    for (size_t i = 0; i < ELEMENTSOF(units); i++)
        for (const char *const *name = units[i].names; *name; name++)
            if (strlen(*name) == length && strncasecmp(*name, word, length) == 0)
                return units[i].usec;
    return 0;
}

static bool read_terms(const char *p, usec_t *ret) {
    *ret = 0;
    do {
        Decimal number;
        usec_t unit;
        if (!take_decimal(&p, &number) || (unit = take_time_unit(&p)) == 0)
            return false;
        *ret = saturating_add(*ret, scale(number, unit));
    } while (*p);
    return true;
}

/* HOURS:MINUTES:SECONDS or DAYS-HOURS[:MINUTES[:SECONDS]], as in Slurm. Two fields without days
 * are refused: tools disagree on what they are. */
static bool read_clock(const char *p, usec_t *ret) {
    static const struct {
        usec_t unit;
        char end;
    } fields[] = {
        {USEC_PER_DAY, '-'}, {USEC_PER_HOUR, ':'}, {USEC_PER_MINUTE, ':'}, {USEC_PER_SEC, '\0'}};

    bool has_days = strchr(p, '-');
    *ret = 0;
    for (size_t i = !has_days; i < ELEMENTSOF(fields); i++, p++) {
        Decimal number;
        if (!take_decimal(&p, &number))
            return false;
        *ret = saturating_add(*ret, scale(number, fields[i].unit));
        if (*p != fields[i].end)
            return has_days && !*p;
    }
    return true;
}

int parse_duration(const char *text, usec_t *ret, Error *error) {
    const char *p = text;
    Decimal number;
    if (take_decimal(&p, &number) && !*p) {
        if (number.digits == 0)
            return finish(text, 0, ret, error);
        return error_set(error, ERROR_INVALID, "the time '%s' has no unit: write %ss, %sm or %sh",
                         text, text, text, text);
    }

    usec_t value;
    if (!read_terms(text, &value) && !read_clock(text, &value))
        return error_set(
            error, ERROR_INVALID,
            "'%s' is not a time such as 100ms, 90s, 1h30m, 2d, 01:30:00 or 2-12 (days-hours)",
            text);
    return finish(text, value, ret, error);
}

/* Cuts the zeros from the end of a number that has a point, and returns its new length. */
static size_t trim_decimals(char *text) {
    size_t n = strlen(text);
    while (text[n - 1] == '0')
        n--;
    if (text[n - 1] == '.')
        n--;
    text[n] = '\0';
    return n;
}

/* Prints at most `places` decimals. */
static Formatted format_decimal(double value, int places, const char *unit) {
    Formatted out;
    snprintf(out.text, sizeof(out.text) - 4, "%.*f", places, value);
    snprintf(out.text + trim_decimals(out.text), 4, "%s", unit);
    return out;
}

/* Uses integers, as a double would round a large value. */
Formatted format_milli(uint64_t milli) {
    Formatted out;
    snprintf(out.text, sizeof(out.text), "%" PRIu64 ".%03u", milli / MILLI,
             (unsigned)(milli % MILLI));
    trim_decimals(out.text);
    return out;
}

Formatted format_size(uint64_t bytes) {
    double value = (double)bytes;
    size_t prefix = 0;
    for (; value >= 1024; prefix++)
        value /= 1024;
    return format_decimal(value, 1, (char[]){size_prefixes[prefix], '\0'});
}

static Formatted format_pair(usec_t duration, usec_t large, usec_t small, const char names[2]) {
    Formatted out;
    unsigned rest = (unsigned)(duration % large / small);
    if (rest == 0)
        snprintf(out.text, sizeof(out.text), "%" PRIu64 "%c", duration / large, names[0]);
    else
        snprintf(out.text, sizeof(out.text), "%u%c%u%c", (unsigned)(duration / large), names[0],
                 rest, names[1]);
    return out;
}

Formatted format_duration(usec_t duration) {
    if (duration >= USEC_PER_DAY)
        return format_pair(duration, USEC_PER_DAY, USEC_PER_HOUR, "dh");
    if (duration >= USEC_PER_HOUR)
        return format_pair(duration, USEC_PER_HOUR, USEC_PER_MINUTE, "hm");
    if (duration >= USEC_PER_MINUTE)
        return format_pair(duration, USEC_PER_MINUTE, USEC_PER_SEC, "ms");
    if (duration >= USEC_PER_SEC || duration == 0)
        return format_decimal(usec_to_seconds(duration), 1, "s");
    if (duration >= 10 * USEC_PER_MSEC)
        duration -= duration % USEC_PER_MSEC;
    return format_decimal((double)duration / USEC_PER_MSEC, 1, "ms");
}

int parse_size_or_auto(const char *text, uint64_t *ret, bool *ret_is_auto, Error *error) {
    *ret = 0;
    *ret_is_auto = streq(text, "auto") || startswith(text, "auto:");
    if (streq(text, "auto"))
        return 0;
    int r = parse_size(*ret_is_auto ? text + strlen("auto:") : text, ret, error);
    if (r >= 0 && *ret_is_auto && *ret == 0)
        return error_set(error, ERROR_INVALID, "'%s' allows no memory: write 'auto' alone", text);
    return r;
}
