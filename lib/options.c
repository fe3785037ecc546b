/* The options of a request, checked as they are set.
 *
 * Values are kept as the caller gave them, since the scheduler decides what they mean. Each has a
 * buffer of its own, so that adding a million rows one by one takes linear time. */
#include "lib/options.h"

#include "base/alloc.h"
#include "base/units.h"
#include "protocol/options.h"

typedef struct Value {
    const Option *option;
    DictType type;
    Buffer bytes; /* as in a dictionary; ids are text, which may hold "last" or a label */
} Value;

struct cgsched_options {
    VECTOR(Value) values;
    bool is_step;
    int status;
    Error error;
};

cgsched_options *cgsched_options_new(void) {
    return calloc(1, sizeof(cgsched_options));
}

cgsched_options *cgsched_options_new_step(const char *op) {
    cgsched_options *options = cgsched_options_new();
    if (options) {
        options->is_step = true;
        cgsched_options_set(options, "op", op);
    }
    return options;
}

void cgsched_options_free(cgsched_options *options) {
    if (!options)
        return;
    for (size_t i = 0; i < options->values.n; i++)
        buffer_clear(&options->values.items[i].bytes);
    free(options->values.items);
    free(options);
}

const char *cgsched_options_error(const cgsched_options *options) {
    return options && options->status < 0 ? options->error.message : NULL;
}

static Value *find_value(const cgsched_options *options, const char *key) {
    for (size_t i = 0; options && i < options->values.n; i++)
        if (streq(options->values.items[i].option->key, key))
            return &options->values.items[i];
    return NULL;
}

bool cgsched_options_has(const cgsched_options *options, const char *key) {
    return find_value(options, key) != NULL;
}

void cgsched_options_unset(cgsched_options *options, const char *key) {
    Value *value = find_value(options, key);
    if (!value)
        return;
    buffer_clear(&value->bytes);
    *value = options->values.items[--options->values.n];
}

static int remember_failure(cgsched_options *options, int r, const Error *error) {
    if (options && options->status == 0) {
        options->status = r;
        options->error = *error;
    }
    return r;
}

static int no_memory(cgsched_options *options) {
    Error error;
    return remember_failure(options, error_set_errno(&error, ENOMEM, "cannot hold the options"),
                            &error);
}

static Value *ensure_value(cgsched_options *options, const Option *option) {
    Value *value = find_value(options, option->key);
    if (value || array_reserve(&options->values.items, &options->values.capacity,
                               options->values.n + 1, sizeof(Value)) < 0)
        return value;
    value = &options->values.items[options->values.n++];
    *value = (Value){.option = option};
    return value;
}

cgsched_options *cgsched_options_copy(const cgsched_options *options) {
    cgsched_options *copy = cgsched_options_new();
    if (!copy || !options)
        return copy;

    *copy = (cgsched_options){
        .is_step = options->is_step, .status = options->status, .error = options->error};
    for (size_t i = 0; i < options->values.n; i++) {
        const Value *from = &options->values.items[i];
        Value *to = ensure_value(copy, from->option);
        if (to) {
            to->type = from->type;
            buffer_append(&to->bytes, buffer_string(&from->bytes), from->bytes.size);
        }
        if (!to || to->bytes.failed) {
            cgsched_options_free(copy);
            return NULL;
        }
    }
    return copy;
}

static void append_ids(Buffer *text, const DictEntry *entry) {
    _cleanup_ids_ Ids ids = {0};
    if (text->size > 0 && entry->size > 0)
        buffer_putc(text, ',');
    if (entry->type == DICT_BYTES) {
        buffer_puts(text, entry->value);
        return;
    }
    if (entry->type == DICT_INT)
        ids_add(&ids, (TaskId)dict_entry_int(entry, 0));
    dict_entry_ids(entry, &ids);
    ids_format(&ids, 0, text);
    text->failed |= ids.failed;
}

static void store(Value *value, const DictEntry *entry) {
    OptionType type = value->option->type;
    if (type == OPTION_IDS) {
        append_ids(&value->bytes, entry);
        value->type = value->bytes.size > 0 ? DICT_BYTES : DICT_IDS;
        return;
    }

    if (type != OPTION_LIST && type != OPTION_ARRAY)
        buffer_truncate(&value->bytes, 0);
    bool is_item = type == OPTION_LIST && entry->type != DICT_LIST;
    buffer_append(&value->bytes, entry->value, entry->size + is_item);
    value->type = is_item ? DICT_LIST : entry->type;
}

static int check(const cgsched_options *options, const Option *option, const DictEntry *entry,
                 Error *error) {
    if (options->is_step && option->type == OPTION_IDS && entry->type == DICT_BYTES &&
        entry->size > 0)
        return 0;

    _cleanup_dict_ Dict scratch = {0};
    const Ids any_last = {.ranges = &(IdRange){1, 1}, .n = 1};
    int r = option_normalize(option, entry, &any_last, &scratch, error);
    if (r < 0)
        error_prefix(error, "%s: ", option->key);
    return r;
}

static int set_entry(cgsched_options *options, const DictEntry *entry) {
    if (!options)
        return -ENOMEM;

    Error error;
    const Option *option = option_find(entry->key);
    int r = option ? check(options, option, entry, &error) : option_check(entry->key, "", &error);
    if (r < 0 || !option)
        return remember_failure(options, r, &error);

    Value *value = ensure_value(options, option);
    if (!value)
        return no_memory(options);
    store(value, entry);
    return value->bytes.failed ? no_memory(options) : 0;
}

/* Sets the option that is the only entry of `one`, and clears `one`. */
static int set_from(cgsched_options *options, Dict *one) {
    DictEntry entry = {0};
    bool whole = dict_status(one) == 0 && dict_next(one, &entry);
    int r = whole ? set_entry(options, &entry) : no_memory(options);
    dict_clear(one);
    return r;
}

static int refuse(cgsched_options *options, const char *key, const char *cause) {
    Error error;
    return remember_failure(options, error_set(&error, ERROR_INVALID, "%s: %s", key, cause),
                            &error);
}

int cgsched_options_set(cgsched_options *options, const char *key, const char *text) {
    if (!text)
        return refuse(options, key, "the value is NULL");
    return set_entry(options, &(DictEntry){DICT_BYTES, key, text, strlen(text)});
}

int cgsched_options_set_flag(cgsched_options *options, const char *key, bool value) {
    Dict one = {0};
    dict_add_bool(&one, key, value);
    return set_from(options, &one);
}

int cgsched_options_set_int(cgsched_options *options, const char *key, int64_t value) {
    Dict one = {0};
    dict_add_int(&one, key, value);
    return set_from(options, &one);
}

int cgsched_options_set_double(cgsched_options *options, const char *key, double value) {
    Dict one = {0};
    dict_add_double(&one, key, value);
    return set_from(options, &one);
}

int cgsched_options_set_bytes(cgsched_options *options, const char *key, const void *data,
                              size_t size) {
    Dict one = {0};
    dict_add_bytes(&one, key, data, size);
    return set_from(options, &one);
}

int cgsched_options_set_strings(cgsched_options *options, const char *key, char *const *strings) {
    Dict one = {0};
    dict_add_strv(&one, key, strings);
    return set_from(options, &one);
}

int cgsched_options_set_ids(cgsched_options *options, const char *key, const cgsched_range *ranges,
                            size_t n) {
    _cleanup_ids_ Ids ids = {0};
    for (size_t i = 0; i < n; i++) {
        if (ranges[i].first < 1 || ranges[i].first > ranges[i].last || ranges[i].last > TASK_ID_MAX)
            return refuse(options, key, "a range starts at 0, runs backwards or runs too far");
        ids_add_range(&ids, ranges[i].first, ranges[i].last);
    }
    Dict one = {0};
    dict_add_ids(&one, key, &ids);
    return set_from(options, &one);
}

int cgsched_options_set_fd(cgsched_options *options, const char *key, int fd) {
    if (fd < 0)
        return refuse(options, key, "the descriptor is not open");
    Dict one = {0};
    dict_add_fd(&one, key, fd);
    return set_from(options, &one);
}

int cgsched_options_set_options(cgsched_options *options, const char *key,
                                const cgsched_options *value) {
    _cleanup_dict_ Dict nested = {0}, array = {0};
    Error error;
    int r = options_to_dict(value, &nested, &error);
    if (r < 0)
        return remember_failure(options, r, &error);

    Dict one = {0};
    const Option *option = option_find(key);
    if (option && option->type == OPTION_ARRAY) {
        dict_push(&array, &nested);
        dict_add_array(&one, key, &array);
    } else
        dict_add_dict(&one, key, &nested);
    return set_from(options, &one);
}

int options_to_dict(const cgsched_options *options, Dict *out, Error *error) {
    if (!options)
        return 0;
    if (options->status < 0) {
        *error = options->error;
        return options->status;
    }

    for (size_t i = 0; i < options->values.n; i++) {
        const Value *value = &options->values.items[i];
        const Option *option = value->option;
        if (value->type == DICT_LIST && value->bytes.size > (size_t)option->max)
            return error_set(error, ERROR_LIMIT, "%s: %zu bytes are too many: the limit is %s",
                             option->key, value->bytes.size,
                             format_size((uint64_t)option->max).text);
        dict_add(out, &(DictEntry){value->type, option->key, buffer_string(&value->bytes),
                                   value->bytes.size});
    }
    return dict_status(out) < 0 ? error_set_errno(error, ENOMEM, "cannot hold the request") : 0;
}
