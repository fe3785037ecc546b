#include "cli/top/filter.h"

#include <pwd.h>

#include "base/text.h"
#include "cli/output/format.h"
#include "protocol/options.h"

static int select_by(Filter *filter, const char *key, const char *value, Error *error) {
    if (!filter->selection)
        filter->selection = xoptions(NULL);
    filter->unfolds |= streq(key, "ids") || streq(key, "name");
    int r = option_check(key, value, error);
    return r < 0 ? r : cgsched_options_set(filter->selection, key, value);
}

static int select_user(Filter *filter, const char *name, Error *error) {
    const struct passwd *user = getpwnam(name);
    _cleanup_free_ char *uid = user ? xasprintf("%u", user->pw_uid) : xstrdup(name);
    if (select_by(filter, "owner", uid, NULL) < 0)
        return error_set(error, ERROR_INVALID, "there is no user '%s'", name);
    return 0;
}

static int select_time(Filter *filter, const char *key, const char *text, Error *error) {
    if (!filter->selection)
        filter->selection = xoptions(NULL);
    filter->unfolds = true;
    return period_read(&filter->period, key, text, filter->selection, error);
}

static int add_word(Filter *filter, const char *word, Error *error) {
    int state = text_index(state_names, word);
    const char *value;
    if (state >= 0)
        filter->states |= 1U << state;
    else if ((value = startswith(word, "group=")))
        return select_by(filter, "group", value, error);
    else if ((value = startswith(word, "name=")))
        return select_by(filter, "name", value, error);
    else if ((value = startswith(word, "queue=")))
        return select_by(filter, "queue", value, error);
    else if ((value = startswith(word, "user=")))
        return select_user(filter, value, error);
    else if ((value = startswith(word, "since=")))
        return select_time(filter, "since", value, error);
    else if ((value = startswith(word, "until=")))
        return select_time(filter, "until", value, error);
    else if (streq(word, "last") || (word[0] != '-' && !word[strspn(word, "0123456789,-")]))
        return select_by(filter, "ids", word, error);
    else
        VECTOR_PUSH(&filter->texts, xstrdup(word));
    return 0;
}

int filter_parse(Filter *filter, const char *line, Error *error) {
    *filter = (Filter){.line = xstrdup(line)};
    _cleanup_free_ char *copy = xstrdup(line);
    for (char *rest = copy, *word; (word = strtok_r(rest, " ", &rest));) {
        int r = add_word(filter, word, error);
        if (r < 0)
            return r;
    }
    filter->unfolds |= filter->states != 0;
    filter->states = filter->states ?: (1U << STATE_COUNT) - 1;
    return 0;
}

void filter_clear(Filter *filter) {
    for (size_t i = 0; i < filter->texts.n; i++)
        free(filter->texts.items[i]);
    free(filter->texts.items);
    free(filter->line);
    cgsched_options_free(filter->selection);
    *filter = (Filter){0};
}

bool filter_finds(const Filter *filter, const cgsched_record *record) {
    if (filter->texts.n == 0)
        return true;

    _cleanup_buffer_ Buffer all = {0};
    format_command(record, &all);
    buffer_printf(&all, " %s %s", cgsched_record_string(record, "name") ?: "",
                  cgsched_record_string(record, "group") ?: "");
    for (size_t i = 0; i < filter->texts.n; i++)
        if (!strcasestr(buffer_string(&all), filter->texts.items[i]))
            return false;
    return true;
}
