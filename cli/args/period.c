#include "cli/args/period.h"

#include "cli/args/moment.h"
#include "cli/output/format.h"
#include "protocol/options.h"

int period_set(Period *period, const char *key, usec_t time, cgsched_options *selection,
               Error *error) {
    if (time > (usec_t)option_find(key)->max)
        return error_set(error, ERROR_INVALID, "the time is too far ahead");
    if (streq(key, "since"))
        period->since = time;
    else {
        period->until = time;
        period->has_until = true;
    }

    if (period->has_until && period->since > period->until)
        return error_set(error, ERROR_INVALID,
                         "'since' (%s) is later than 'until' (%s), so no task can match\n"
                         "'since' is the older one, as in --since 2d --until 1d; a date alone is "
                         "the midnight at its start",
                         format_moment(usec_to_seconds(period->since)).text,
                         format_moment(usec_to_seconds(period->until)).text);
    must(cgsched_options_set_double(selection, key, usec_to_seconds(time)));
    return 0;
}

int period_read(Period *period, const char *key, const char *text, cgsched_options *selection,
                Error *error) {
    usec_t time;
    period->now = period->now ?: clock_now(CLOCK_REALTIME);
    int r = parse_past_moment(text, period->now, &time, error);
    return r < 0 ? r : period_set(period, key, time, selection, error);
}
