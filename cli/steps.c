/* The steps of `apply`: JSON objects whose keys are those of a request.
 *
 * One object a line is the usual form. Objects that span lines and an array of them are read too,
 * as jq and most libraries write those. */
#include "cli/steps.h"

#include <jansson.h>

#include "base/options.h"
#include "base/text.h"
#include "cli/input.h"

static int add_members(cgsched_options *options, json_t *object, Error *error);

/* A number in a list of words or values stands for its digits. */
static char *scalar_text(json_t *value) {
    if (json_is_string(value))
        return xstrdup(json_string_value(value));
    return json_is_number(value) ? json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))
                                 : NULL;
}

static int add_items(cgsched_options *options, const char *key, json_t *items, Error *error) {
    size_t i;
    json_t *item;
    json_array_foreach(items, i, item) {
        _cleanup_free_ char *text = scalar_text(item);
        int r = 0;
        if (text)
            cgsched_options_set(options, key, text);
        else if (json_is_array(item) && streq(key, "rows"))
            r = add_items(options, key, item, error);
        else
            r = error_set(error, ERROR_INVALID, "%s: each item must be a string or a number", key);
        if (r < 0)
            return r;
    }
    return 0;
}

/* {"A": "1"} for ["A=1"]. */
static int add_pairs(cgsched_options *options, const char *key, json_t *pairs, Error *error) {
    const char *name;
    json_t *value;
    json_object_foreach(pairs, name, value) {
        _cleanup_free_ char *text = scalar_text(value);
        if (!text)
            return error_set(error, ERROR_INVALID, "%s: '%s' must be a string or a number", key,
                             name);
        _cleanup_free_ char *pair = xasprintf("%s=%s", name, text);
        cgsched_options_set(options, key, pair);
    }
    return 0;
}

static int add_changes(cgsched_options *options, json_t *object, Error *error) {
    _cleanup_options_ cgsched_options *changes = xoptions(NULL);
    int r = add_members(changes, object, error);
    if (r >= 0)
        cgsched_options_set_options(options, "changes", changes);
    return r;
}

static int add_folder(cgsched_options *options, const char *folder, Error *error) {
    _cleanup_free_ char *cwd = getcwd(NULL, 0);
    if (!cwd)
        return error_set_errno(error, errno, "cannot find '%s' from the current folder", folder);
    _cleanup_free_ char *path = xasprintf("%s/%s", cwd, folder);
    cgsched_options_set(options, "cwd", path);
    return 0;
}

static int add_member(cgsched_options *options, const char *key, json_t *value, Error *error) {
    const Option *option = option_find(key);
    if (!option)
        return option_check(key, "", error);
    bool takes_many = option->type == OPTION_LIST || option->type == OPTION_IDS;

    if (json_is_object(value) && streq(key, "changes"))
        return add_changes(options, value, error);
    if (json_is_object(value) && (streq(key, "env") || streq(key, "resource")))
        return add_pairs(options, key, value, error);
    if (json_is_array(value) && takes_many)
        return add_items(options, key, value, error);
    if (json_is_string(value) && streq(key, "cwd") && *json_string_value(value) != '/')
        return add_folder(options, json_string_value(value), error);

    if (json_is_string(value))
        cgsched_options_set(options, key, json_string_value(value));
    else if (json_is_boolean(value))
        cgsched_options_set_flag(options, key, json_is_true(value));
    else if (json_is_number(value) && json_number_value(value) > -0x1p62 &&
             json_number_value(value) < 0x1p62 &&
             json_number_value(value) == (double)(int64_t)json_number_value(value))
        cgsched_options_set_int(options, key, (int64_t)json_number_value(value));
    else if (json_is_number(value))
        cgsched_options_set_double(options, key, json_number_value(value));
    else if (!json_is_null(value))
        return error_set(error, ERROR_INVALID, "%s: the value must not be an %s", key,
                         json_is_array(value) ? "array" : "object");
    return 0;
}

static int add_members(cgsched_options *options, json_t *object, Error *error) {
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value) {
        /* Records spell after-any as after_any. */
        _cleanup_free_ char *key = xstrdup(name);
        for (char *p = key; (p = strchr(p, '_'));)
            *p = '-';
        int r = add_member(options, key, value, error);
        if (r < 0)
            return r;
        if (cgsched_options_error(options))
            return error_set(error, ERROR_INVALID, "%s", cgsched_options_error(options));
    }
    return 0;
}

static int add_step(cgsched_options *request, json_t *object, Error *error) {
    static const char *const ops[] = {"submit", "cancel", "set", "expect", NULL};
    _cleanup_options_ cgsched_options *step = cgsched_options_new_step("submit");
    const char *op = json_string_value(json_object_get(object, "op"));
    if (!step)
        out_of_memory();
    if (op && text_index(ops, op) < 0)
        return error_set(error, ERROR_INVALID, "op: '%s' is not submit, cancel, set or expect", op);

    int r = add_members(step, object, error);
    if (r >= 0 && cgsched_options_set_options(request, "steps", step) < 0)
        return error_set(error, ERROR_INVALID, "%s", cgsched_options_error(request));
    return r;
}

/* Steps over white space, comments, and the punctuation of an array, counting lines. */
static const char *skip_between(const char *p, size_t *line, bool *in_array) {
    for (;; p++) {
        if (*p == '#' || startswith(p, "//"))
            p = strchrnul(p, '\n');
        if (*p == (*in_array ? ']' : '['))
            *in_array = !*in_array;
        else if (!*p || !strchr(" \t\n,", *p))
            return p;
        *line += *p == '\n';
    }
}

static int add_steps(cgsched_options *request, const Buffer *text, size_t *line, Error *error) {
    bool in_array = false;
    for (const char *p = buffer_string(text); *(p = skip_between(p, line, &in_array));) {
        if (*p != '{')
            return error_set(error, ERROR_INVALID,
                             "a step must be a JSON object, such as {\"argv\": [\"true\"]}");
        json_error_t failure;
        json_t *object = json_loadb(p, (size_t)(text->data + text->size - p),
                                    JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &failure);
        if (!object)
            return error_set(error, ERROR_INVALID, "this step is not valid JSON: %s", failure.text);

        int r = add_step(request, object, error);
        json_decref(object);
        if (r < 0)
            return r;
        for (const char *end = p + failure.position; p < end; p++)
            *line += *p == '\n';
    }
    return in_array ? error_set(error, ERROR_INVALID, "the array is never closed") : 0;
}

int request_add_steps(cgsched_options *request, const char *path, Error *error) {
    _cleanup_buffer_ Buffer text = {0};
    size_t line = 1;
    int r = input_read_text(path, &text, error);
    if (r < 0)
        return r;
    r = add_steps(request, &text, &line, error);
    if (r < 0)
        error_prefix(error, "%s, line %zu: ", input_name(path), line);
    else if (!cgsched_options_has(request, "steps"))
        r = error_set(error, ERROR_INVALID, "%s has no steps", input_name(path));
    return r;
}
