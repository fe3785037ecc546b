#include "cli/args/step.h"

#include "base/text.h"
#include "cli/args/flags.h"
#include "cli/args/period.h"
#include "cli/args/placeholders.h"
#include "cli/args/sweep-flags.h"
#include "protocol/options.h"

/* A smaller Unix time is before 2001, and so more likely meant as a delay. */
#define EARLIEST_LIKELY_TIME 1e9

typedef struct Step {
    cgsched_options *options;
    Dict texts;          /* a copy of its strings, lists and flags, for placeholders_check() */
    const char **source; /* the place in the JSON text that take_real_spelling() has reached */
    bool selects;        /* it is a cancel, a set or an expect */
    Period period;
    Buffer *warnings;
    Error *error;
} Step;

static int add_members(Step *step, json_t *object);

/* Returns the next non-integer number as the JSON text spells it. jansson keeps only the value,
 * which would turn the version 3.10 into 3.1. Values are visited in the order of the text, so the
 * next such number is the one being read. */
static char *take_real_spelling(const char **source) {
    for (const char *p = *source;;) {
        size_t size = strspn(p, "-0123456789") > 0 ? strspn(p, "+-.0123456789eE") : 0;
        assert(*p);
        if (size > strspn(p, "-0123456789")) {
            *source = p + size;
            return xasprintf("%.*s", (int)size, p);
        }
        if (*p == '"')
            while (*++p != '"')
                p += *p == '\\';
        p += MAX(size, 1);
    }
}

/* A string or a number as text, for the caller to free. NULL for any other value. */
static char *scalar_text(Step *step, json_t *value) {
    if (json_is_string(value))
        return xstrdup(json_string_value(value));
    if (json_is_integer(value))
        return xasprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    return json_is_real(value) ? take_real_spelling(step->source) : NULL;
}

static int collect_items(Step *step, const char *key, json_t *items, bool may_nest, Buffer *list) {
    size_t i;
    json_t *item;
    json_array_foreach(items, i, item) {
        _cleanup_free_ char *text = scalar_text(step, item);
        int r = 0;
        if (text)
            string_list_add(list, text);
        else if (json_is_array(item) && may_nest)
            r = collect_items(step, key, item, false, list);
        else
            r = error_set(step->error, ERROR_INVALID, "%s: each item must be a string or a number",
                          key);
        if (r < 0)
            return r;
    }
    return 0;
}

/* Reads {"A": "1"} as ["A=1"]. */
static int collect_pairs(Step *step, const char *key, json_t *pairs, Buffer *list) {
    const char *name;
    json_t *value;
    json_object_foreach(pairs, name, value) {
        _cleanup_free_ char *text = scalar_text(step, value);
        if (!text)
            return error_set(step->error, ERROR_INVALID, "%s: '%s' must be a string or a number",
                             key, name);
        if (strchr(name, '='))
            return error_set(step->error, ERROR_INVALID, "%s: the name '%s' has a =", key, name);
        buffer_printf(list, "%s=", name);
        string_list_add(list, text);
    }
    return 0;
}

/* An empty list is set too: no ids select no task, and no rows are an error. */
static int add_list(Step *step, const Option *option, json_t *value) {
    const char *key = option->key;
    _cleanup_buffer_ Buffer list = {0};
    int r = json_is_object(value) ? collect_pairs(step, key, value, &list)
                                  : collect_items(step, key, value, streq(key, "rows"), &list);
    if (r < 0)
        return r;

    if (option->type == OPTION_LIST) {
        _cleanup_free_ char **items = string_list_to_strv(string_list_of(&list));
        if (!items)
            out_of_memory();
        cgsched_options_set_strings(step->options, key, items);
        dict_add_list(&step->texts, key, string_list_of(&list));
        return 0;
    }
    if (list.size == 0 && streq(key, "ids"))
        cgsched_options_set_ids(step->options, key, NULL, 0);
    STRING_LIST_FOREACH (item, string_list_of(&list))
        cgsched_options_set(step->options, key, item);
    return 0;
}

static int add_changes(Step *step, json_t *object) {
    _cleanup_options_ cgsched_options *options = xoptions(NULL);
    Step changes = {options, .source = step->source, .warnings = step->warnings,
                    .error = step->error};
    int r = add_members(&changes, object);
    dict_clear(&changes.texts);
    if (r >= 0)
        cgsched_options_set_options(step->options, "changes", options);
    return r;
}

static int add_folder(Step *step, const char *folder) {
    _cleanup_free_ char *cwd = getcwd(NULL, 0);
    if (!cwd)
        return error_set_errno(step->error, errno, "cannot find '%s' from the current folder",
                               folder);
    _cleanup_free_ char *path = xasprintf("%s/%s", cwd, folder);
    cgsched_options_set(step->options, "cwd", path);
    return 0;
}

/* Reads a "begin" that is not a number of Unix seconds, as the flag does. */
static int add_begin(Step *step, const char *text) {
    int r = read_begin(step->options, text, step->error);
    if (r < 0)
        error_prefix(step->error, "begin: ");
    return r;
}

static int add_string(Step *step, const Option *option, const char *text) {
    const char *key = option->key;
    if (option->type == OPTION_LIST)
        dict_add_list(&step->texts, key, (StringList){text, strlen(text) + 1});
    else
        dict_add_string(&step->texts, key, text);

    if (streq(key, "begin") && option_check(key, text, NULL) < 0)
        return add_begin(step, text);
    if (streq(key, "cwd") && *text != '/')
        return add_folder(step, text);
    if (streq(key, "umask") && *text == '0' && text[strspn(text, "01234567")] == '\0')
        cgsched_options_set_int(step->options, key, strtol(text, NULL, 8));
    else
        cgsched_options_set(step->options, key, text);
    return 0;
}

static void add_number(Step *step, const char *key, json_t *value) {
    _cleanup_free_ char *spelling = scalar_text(step, value);
    double number = json_number_value(value);
    if (number > -0x1p62 && number < 0x1p62 && number == (double)(int64_t)number)
        cgsched_options_set_int(step->options, key, (int64_t)number);
    else
        cgsched_options_set_double(step->options, key, number);

    if (streq(key, "batch") && number >= 1 && number <= LIMIT_BATCH)
        dict_add_int(&step->texts, key, (int64_t)number);

    if (streq(key, "begin") && number > 0 && number < EARLIEST_LIKELY_TIME)
        buffer_printf(step->warnings, "begin: %s is a time in Unix seconds, and is long past%c",
                      spelling, '\0');
    if (streq(key, "umask") && (number == 22 || number == 27 || number == 77))
        buffer_printf(step->warnings, "umask: %s is decimal; for octal, write \"0%s\"%c", spelling,
                      spelling, '\0');
}

/* Reads "since" or "until": a string as the flag takes it, or a number of Unix seconds. */
static int add_bound(Step *step, const char *key, json_t *value) {
    _cleanup_free_ char *text = scalar_text(step, value);
    double number = json_number_value(value);
    int r;
    if (json_is_string(value))
        r = period_read(&step->period, key, text, step->options, step->error);
    /* With "since": 3600 meant as an hour ago, a cancel would take every task. */
    else if (number != 0 && number < EARLIEST_LIKELY_TIME)
        r = error_set(
            step->error, ERROR_INVALID,
            "%s would be Unix seconds, and long past; for an age, write a string such as \"2h\"",
            text);
    else
        r = period_set(&step->period, key, (usec_t)MIN(number * USEC_PER_SEC + 0.5, 0x1p62),
                       step->options, step->error);
    if (r < 0)
        error_prefix(step->error, "%s: ", key);
    return r;
}

static int add_member(Step *step, const char *key, json_t *value) {
    const Option *option = option_find(key);
    if (!option)
        return option_check(key, "", step->error);
    bool takes_many = option->type == OPTION_LIST || option->type == OPTION_IDS;

    if (json_is_object(value) && streq(key, "changes"))
        return add_changes(step, value);
    if (json_is_object(value) ? streq(key, "env") || streq(key, "resource")
                              : json_is_array(value) && takes_many)
        return add_list(step, option, value);
    if (is_period_key(key) && (json_is_string(value) || json_is_number(value)))
        return add_bound(step, key, value);
    if (json_is_string(value))
        return add_string(step, option, json_string_value(value));

    if (json_is_boolean(value)) {
        cgsched_options_set_flag(step->options, key, json_is_true(value));
        dict_add_bool(&step->texts, key, json_is_true(value));
    } else if (json_is_number(value))
        add_number(step, key, value);
    else if (!json_is_null(value))
        return error_set(step->error, ERROR_INVALID, "%s: the value must not be an %s", key,
                         json_is_array(value) ? "array" : "object");
    else if (step->selects && (option->groups & OPTIONS_SELECT) && option->type != OPTION_FLAG)
        return error_set(
            step->error, ERROR_INVALID,
            "%s: null would select tasks without this filter; if that is meant, leave the key out",
            key);
    return 0;
}

static int add_members(Step *step, json_t *object) {
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value) {
        /* Records spell after-any as after_any, so both spellings are accepted. */
        _cleanup_free_ char *key = xstrdup(streq(name, "stdin") ? "stdin-file" : name);
        for (char *p = key; (p = strchr(p, '_'));)
            *p = '-';
        if (!streq(key, name) && json_object_get(object, key))
            return error_set(step->error, ERROR_INVALID, "'%s' and '%s' are one option", name, key);
        int r = add_member(step, key, value);
        if (r < 0)
            return r;
        if (cgsched_options_error(step->options))
            return error_set(step->error, ERROR_INVALID, "%s",
                             cgsched_options_error(step->options));
    }
    return 0;
}

/* The scheduler gets all values in one flat list, where a short row would shift all that follow. */
static int check_row_widths(const Step *step, json_t *rows) {
    size_t i, width = MAX(string_list_count(dict_get_list(&step->texts, "columns")), 1);
    json_t *row;
    json_array_foreach(rows, i, row) {
        size_t n = json_is_array(row) ? json_array_size(row) : 1;
        if (n != width && (json_is_array(row) || json_is_array(json_array_get(rows, 0))))
            return error_set(step->error, ERROR_INVALID,
                             "rows: row %zu has %zu value%s, but 'columns' names %zu", i + 1, n,
                             n == 1 ? "" : "s", width);
    }
    return 0;
}

/* As with the flags, an option that only Slurm understands sends the task there. */
static int imply_slurm(Step *step) {
    const char *on = dict_get_string(&step->texts, "on");
    for (const Option *option = NULL; (option = option_next(option, OPTIONS_SLURM));) {
        if (!dict_get_string(&step->texts, option->key) &&
            dict_get_list(&step->texts, option->key).size == 0)
            continue;
        if (on && streq(on, "local"))
            return error_set(step->error, ERROR_INVALID, "'%s' is for Slurm, but 'on' is local",
                             option->key);
        cgsched_options_set(step->options, "on", on ?: "slurm");
    }
    return 0;
}

/* Errors in the sweep itself are ignored here, as the scheduler reports them. */
static void warn_of_placeholders(const Step *step) {
    _cleanup_(sweep_clear) Sweep sweep = {0};
    _cleanup_(placeholder_report_clear) PlaceholderReport report = {0};
    Error finding;
    if (sweep_init(&sweep, &step->texts, NULL) < 0)
        return;
    if (placeholders_check(&sweep, &step->texts, &report, &finding) < 0)
        string_list_add(step->warnings, finding.message);
    else
        buffer_append(step->warnings, report.warnings.data, report.warnings.size);
}

static int finish_submit(Step *step, json_t *object) {
    if (dict_get_bool(&step->texts, "terminal"))
        return error_set(step->error, ERROR_INVALID, "a step cannot have a terminal");
    int r = check_row_widths(step, json_object_get(object, "rows"));
    if (r < 0 || (r = imply_slurm(step)) < 0)
        return r;
    if (dict_has(&step->texts, "replace"))
        request_protect_folder(step->options);
    warn_of_placeholders(step);
    return 0;
}

int request_add_step(cgsched_options *request, json_t *object, const char *source, Buffer *warnings,
                     Error *error) {
    static const char *const ops[] = {"submit", "cancel", "set", "expect", NULL};
    _cleanup_options_ cgsched_options *options = cgsched_options_new_step("submit");
    const char *op = json_string_value(json_object_get(object, "op")) ?: "submit";
    if (!options)
        out_of_memory();
    if (text_index(ops, op) < 0)
        return error_set(error, ERROR_INVALID, "op: '%s' is not submit, cancel, set or expect", op);

    Step step = {options, .source = &source, .selects = !streq(op, "submit"), .warnings = warnings,
                 .error = error};
    int r = add_members(&step, object);
    if (r >= 0 && !step.selects)
        r = finish_submit(&step, object);
    dict_clear(&step.texts);
    if (r >= 0 && cgsched_options_set_options(request, "steps", options) < 0)
        return error_set(error, ERROR_INVALID, "%s", cgsched_options_error(request));
    return r;
}
