#include "protocol/warning-signal.h"

#include <signal.h>
#include <stdio.h>

#include "base/text.h"
#include "base/units.h"

#define LONGEST_LEAD (USEC_PER_SEC * 86400 * 365)

static int64_t signal_number(const char *text) {
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    for (int number = 1; number < NSIG; number++)
        if (sigabbrev_np(number) && strcasecmp(sigabbrev_np(number), name) == 0)
            return number;
    int64_t number = 0;
    return parse_integer(text, &number, NULL) >= 0 && number < NSIG ? number : 0;
}

static int parse_lead(const char *text, usec_t *ret, Error *error) {
    uint64_t milli;
    int r = 0;
    if (parse_milli(text, &milli, NULL) >= 0)
        *ret = MIN(milli, LONGEST_LEAD) * USEC_PER_MSEC;
    else
        r = parse_duration(text, ret, error);
    if (r >= 0 && *ret > LONGEST_LEAD)
        return error_set(error, ERROR_LIMIT, "'%s' is too long: the limit is 365d", text);
    return r;
}

int parse_warning_signal(const char *text, uint64_t *ret, Error *error) {
    const char *start = strncasecmp(text, "B:", 2) == 0 ? text + 2 : text;
    const char *at = strchrnul(start, '@');
    char name[32];
    snprintf(name, sizeof(name), "%.*s", (int)MIN(at - start, 31), start);
    int64_t number = signal_number(name);
    if (number <= 0)
        return error_set(error, ERROR_INVALID, "'%.*s' is not a signal such as USR1, SIGHUP or 10",
                         (int)(at - text), text);

    usec_t lead = 0;
    int r = *at ? parse_lead(at + 1, &lead, error) : 0;
    if (r >= 0)
        *ret = (uint64_t)number | (*at ? lead + 1 : 0) << WARNING_SIGNAL_BITS;
    return r;
}

const char *const signal_target_names[SIGNAL_TARGET_COUNT + 1] = {
    [SIGNAL_TO_ALL] = "all",
    [SIGNAL_TO_MAIN] = "main",
    [SIGNAL_TO_STEPS] = "steps",
};

SignalTarget signal_target_from_name(const char *name, SignalTarget fallback) {
    int index = name ? text_index(signal_target_names, name) : -1;
    return index < 0 ? fallback : (SignalTarget)index;
}
