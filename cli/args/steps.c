/* One object a line is the usual form. Objects that span lines and an array of objects are read
 * too, as jq and most JSON libraries write those. */
#include "cli/args/steps.h"

#include "cli/args/step.h"
#include "cli/output/message.h"
#include "protocol/dict-bus.h"
#include "protocol/limits.h"

#define MOST_WARNINGS 10

typedef struct Reader {
    cgsched_options *request;
    const char *name;
    size_t line, n_steps, n_warnings;
} Reader;

static int add_step(Reader *reader, json_t *object, const char *source, Error *error) {
    if (++reader->n_steps > LIMIT_REQUEST_STEPS)
        return error_set(error, ERROR_LIMIT,
                         "too many steps: the limit is %d\n"
                         "split the file, or make similar tasks one sweep",
                         LIMIT_REQUEST_STEPS);
    _cleanup_buffer_ Buffer warnings = {0};
    int r = request_add_step(reader->request, object, source, &warnings, error);
    STRING_LIST_FOREACH (warning, string_list_of(&warnings))
        if (reader->n_warnings++ < MOST_WARNINGS)
            message("%s, line %zu: %s", reader->name, reader->line, warning);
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

static int add_steps(Reader *reader, const Buffer *text, Error *error) {
    bool in_array = false;
    for (const char *p = buffer_string(text); *(p = skip_between(p, &reader->line, &in_array));) {
        if (*p != '{')
            return error_set(error, ERROR_INVALID,
                             "a step must be a JSON object, such as {\"argv\": [\"true\"]}");
        json_error_t failure;
        json_t *object = json_loadb(p, (size_t)(text->data + text->size - p),
                                    JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &failure);
        if (!object)
            return error_set(error, ERROR_INVALID, "this step is not valid JSON: %s", failure.text);

        int r = add_step(reader, object, p, error);
        json_decref(object);
        if (r < 0)
            return r;
        for (const char *end = p + failure.position; p < end; p++)
            reader->line += *p == '\n';
    }
    return in_array ? error_set(error, ERROR_INVALID, "the array is never closed") : 0;
}

int request_add_steps(cgsched_options *request, InputFile file, Error *error) {
    _cleanup_buffer_ Buffer text = {0};
    int r = input_read_text(file, BUS_ARRAY_BYTES, 0, &text, error);
    if (r < 0 && error->kind == ERROR_LIMIT)
        error_format(error, ERROR_LIMIT, 0, "%s\nsplit the file, or make similar tasks one sweep",
                     error->message);
    if (r < 0)
        return r;

    Reader reader = {.request = request, .name = input_name(file.path), .line = 1};
    r = add_steps(&reader, &text, error);
    if (r < 0)
        error_prefix(error, "%s, line %zu: ", reader.name, reader.line);
    else if (reader.n_steps == 0)
        r = error_set(error, ERROR_INVALID, "%s has no steps", reader.name);
    return r;
}
