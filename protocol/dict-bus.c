#include "protocol/dict-bus.h"

#include "base/text.h"
#include "base/units.h"

#define MAX_DEPTH 4
#define LONGEST_KEY 64

typedef struct Reading {
    size_t most_bytes; /* of an array of dictionaries */
    Error error;
} Reading;

static int read_dict(Dict *dict, sd_bus_message *message, unsigned depth, Reading *reading);

static int add_range(Ids *ids, uint64_t first, uint64_t last) {
    if (first > last || last > TASK_ID_MAX)
        return -ERANGE;
    ids_add_range(ids, first, last);
    return ids->failed ? -ENOMEM : 0;
}

int ids_read_bus(Ids *ids, sd_bus_message *message) {
    int r = sd_bus_message_enter_container(message, 'a', "(tt)");
    uint64_t first, last;
    while (r >= 0 && (r = sd_bus_message_read(message, "(tt)", &first, &last)) > 0)
        r = add_range(ids, first, last);
    return r < 0 ? r : sd_bus_message_exit_container(message);
}

int ids_append_bus(const Ids *ids, sd_bus_message *message) {
    int r = sd_bus_message_open_container(message, 'a', "(tt)");
    for (size_t i = 0; r >= 0 && i < ids->n; i++)
        r = sd_bus_message_append(message, "(tt)", ids->ranges[i].first, ids->ranges[i].last);
    return r < 0 ? r : sd_bus_message_close_container(message);
}

static int read_basic(Dict *dict, const char *key, sd_bus_message *message, char type) {
    union {
        uint8_t y;
        int16_t n;
        uint16_t q;
        int32_t i;
        uint32_t u;
        int64_t x;
        uint64_t t;
        double d;
        const char *s;
    } value = {0};
    int r = sd_bus_message_read_basic(message, type, &value);
    if (r < 0)
        return r;

    switch (type) {
    case 'b':
        dict_add_bool(dict, key, value.i);
        return 0;
    case 'h':
        dict_add_fd(dict, key, value.i);
        return 0;
    case 'd':
        dict_add_double(dict, key, value.d);
        return 0;
    case 's':
        dict_add_text(dict, key, value.s);
        return 0;
    case 'y':
    case 'q':
    case 'u':
        dict_add_int(dict, key, type == 'y' ? value.y : type == 'q' ? value.q : value.u);
        return 0;
    case 'n':
    case 'i':
        dict_add_int(dict, key, type == 'n' ? value.n : value.i);
        return 0;
    case 'x':
        dict_add_int(dict, key, value.x);
        return 0;
    case 't':
        dict_add_uint(dict, key, MIN(value.t, INT64_MAX));
        return 0;
    default:
        return -EMEDIUMTYPE;
    }
}

/* Returns 0 at the end of the array. */
static int read_list_item(Buffer *list, sd_bus_message *message, bool is_bytes) {
    const void *item = NULL;
    size_t size = 0;
    int r = is_bytes ? sd_bus_message_read_array(message, 'y', &item, &size)
                     : sd_bus_message_read_basic(message, 's', &item);
    if (r <= 0)
        return r;
    if (!is_bytes)
        size = strlen(item);
    else if (size > 0 && memchr(item, '\0', size))
        return -EILSEQ;
    buffer_append(list, item, size);
    buffer_putc(list, '\0');
    return 1;
}

static int read_list(Dict *dict, const char *key, sd_bus_message *message, const char *item_type) {
    _cleanup_buffer_ Buffer list = {0};
    int r = sd_bus_message_enter_container(message, 'a', item_type);
    while (r > 0)
        r = read_list_item(&list, message, *item_type == 'a');
    if (r < 0 || list.failed)
        return r < 0 ? r : -ENOMEM;
    dict_add_list(dict, key, string_list_of(&list));
    return sd_bus_message_exit_container(message);
}

static int read_array(Dict *array, sd_bus_message *message, unsigned depth, Reading *reading) {
    int r = sd_bus_message_enter_container(message, 'a', "a{sv}");
    while (r >= 0 && (r = sd_bus_message_at_end(message, false)) == 0) {
        _cleanup_dict_ Dict item = {0};
        r = read_dict(&item, message, depth, reading);
        dict_push(array, &item);
        if (r >= 0 && array->bytes.size > reading->most_bytes)
            return -EFBIG;
    }
    return r < 0 ? r : sd_bus_message_exit_container(message);
}

static int read_value(Dict *dict, const char *key, sd_bus_message *message, const char *type,
                      unsigned depth, Reading *reading) {
    _cleanup_dict_ Dict nested = {0};
    _cleanup_ids_ Ids ids = {0};
    int r = -EMEDIUMTYPE;

    if (type[0] != 'v' && type[1] == '\0')
        r = read_basic(dict, key, message, type[0]);
    else if (streq(type, "ay")) {
        const void *data = NULL;
        size_t size = 0;
        r = sd_bus_message_read_array(message, 'y', &data, &size);
        dict_add_bytes(dict, key, data, size);
    } else if (streq(type, "as") || streq(type, "aay"))
        r = read_list(dict, key, message, type + 1);
    else if (streq(type, "a(tt)")) {
        r = ids_read_bus(&ids, message);
        dict_add_ids(dict, key, &ids);
    } else if (streq(type, "a{sv}") && depth < MAX_DEPTH) {
        r = read_dict(&nested, message, depth + 1, reading);
        dict_add_dict(dict, key, &nested);
    } else if (streq(type, "aa{sv}") && depth < MAX_DEPTH) {
        r = read_array(&nested, message, depth + 1, reading);
        dict_add_array(dict, key, &nested);
    }

    if (r == -EMEDIUMTYPE)
        return error_set(&reading->error, ERROR_INVALID, "%s: no option has the type '%s'", key,
                         type);
    if (r == -EILSEQ)
        return error_set(&reading->error, ERROR_INVALID, "%s: a string holds a NUL", key);
    if (r == -ERANGE)
        return error_set(&reading->error, ERROR_INVALID, "%s: a range runs backwards or too far",
                         key);
    return r;
}

static int read_entry(Dict *dict, sd_bus_message *message, unsigned depth, Reading *reading) {
    const char *key, *type;
    int r = sd_bus_message_read_basic(message, 's', &key);
    if (r < 0)
        return r;
    if (strlen(key) > LONGEST_KEY)
        return error_set(&reading->error, ERROR_INVALID, "unknown option '%.*s...'", LONGEST_KEY,
                         key);

    if ((r = sd_bus_message_peek_type(message, NULL, &type)) < 0 ||
        (r = sd_bus_message_enter_container(message, 'v', type)) < 0 ||
        (r = read_value(dict, key, message, type, depth, reading)) < 0)
        return r;
    return sd_bus_message_exit_container(message);
}

static int read_dict(Dict *dict, sd_bus_message *message, unsigned depth, Reading *reading) {
    int r = sd_bus_message_enter_container(message, 'a', "{sv}");
    while (r >= 0 && (r = sd_bus_message_enter_container(message, 'e', "sv")) > 0) {
        r = read_entry(dict, message, depth, reading);
        if (r >= 0)
            r = sd_bus_message_exit_container(message);
    }
    return r < 0 ? r : sd_bus_message_exit_container(message);
}

int dict_read_bus_within(Dict *dict, sd_bus_message *message, size_t most_bytes, Error *error) {
    Reading reading;
    reading.most_bytes = most_bytes;
    reading.error.kind = ERROR_NONE;
    int r = read_dict(dict, message, 0, &reading);
    if (r >= 0)
        r = dict_status(dict);
    if (r >= 0)
        return 0;
    if (reading.error.kind != ERROR_NONE)
        return error_set(error, reading.error.kind, "%s", reading.error.message);
    return error_set_errno(error, r, "cannot read the message");
}

int dict_read_bus(Dict *dict, sd_bus_message *message, Error *error) {
    return dict_read_bus_within(dict, message, SIZE_MAX, error);
}

static int append_text(const DictEntry *entry, sd_bus_message *message) {
    if (utf8_is_valid(entry->value, entry->size))
        return sd_bus_message_append_basic(message, 's', entry->value);

    _cleanup_buffer_ Buffer valid = {0};
    text_append_utf8(&valid, entry->value, entry->size);
    return valid.failed ? -ENOMEM : sd_bus_message_append_basic(message, 's', valid.data);
}

static int append_list(const DictEntry *entry, sd_bus_message *message) {
    int r = sd_bus_message_open_container(message, 'a', "ay");
    STRING_LIST_FOREACH (item, ((StringList){entry->value, entry->size}))
        if (r >= 0)
            r = sd_bus_message_append_array(message, 'y', item, strlen(item));
    return r < 0 ? r : sd_bus_message_close_container(message);
}

static int append_array(const Dict *array, sd_bus_message *message) {
    int r = sd_bus_message_open_container(message, 'a', "a{sv}");
    DICT_FOREACH (entry, array) {
        Dict item = dict_entry_dict(&entry);
        if (r >= 0)
            r = dict_append_bus(&item, message);
    }
    return r < 0 ? r : sd_bus_message_close_container(message);
}

static int append_value(const DictEntry *entry, sd_bus_message *message) {
    _cleanup_ids_ Ids ids = {0};
    Dict nested = dict_entry_dict(entry);
    int64_t number = dict_entry_int(entry, 0);

    switch (entry->type) {
    case DICT_BOOL:
    case DICT_FD:
        return sd_bus_message_append_basic(message, (char)entry->type, &(int){(int)number});
    case DICT_INT:
        return sd_bus_message_append_basic(message, 'x', &number);
    case DICT_DOUBLE:
        return sd_bus_message_append_basic(message, 'd', &(double){dict_entry_double(entry, 0)});
    case DICT_TEXT:
        return append_text(entry, message);
    case DICT_BYTES:
        return sd_bus_message_append_array(message, 'y', entry->value, entry->size);
    case DICT_LIST:
        return append_list(entry, message);
    case DICT_IDS:
        dict_entry_ids(entry, &ids);
        return ids.failed ? -ENOMEM : ids_append_bus(&ids, message);
    case DICT_DICT:
        return dict_append_bus(&nested, message);
    case DICT_ARRAY:
        return append_array(&nested, message);
    }
    return -EBADMSG;
}

static int append_entry(const DictEntry *entry, sd_bus_message *message) {
    static const char *const signatures[] = {
        [DICT_BOOL] = "b",     [DICT_INT] = "x",        [DICT_DOUBLE] = "d",  [DICT_TEXT] = "s",
        [DICT_BYTES] = "ay",   [DICT_LIST] = "aay",     [DICT_IDS] = "a(tt)", [DICT_FD] = "h",
        [DICT_DICT] = "a{sv}", [DICT_ARRAY] = "aa{sv}",
    };
    int r;
    if ((r = sd_bus_message_open_container(message, 'e', "sv")) < 0 ||
        (r = sd_bus_message_append_basic(message, 's', entry->key)) < 0 ||
        (r = sd_bus_message_open_container(message, 'v', signatures[entry->type])) < 0 ||
        (r = append_value(entry, message)) < 0 || (r = sd_bus_message_close_container(message)) < 0)
        return r;
    return sd_bus_message_close_container(message);
}

/* An upper bound on the bytes that the entries take in a message, with their lengths and
 * padding. */
static uint64_t bus_size(const Dict *dict) {
    uint64_t size = 0;
    DICT_FOREACH (entry, dict) {
        Dict nested = dict_entry_dict(&entry);
        size += strlen(entry.key) + (*entry.key ? 32 : 16);
        if (entry.type == DICT_DICT || entry.type == DICT_ARRAY)
            size += bus_size(&nested);
        else if (entry.type != DICT_LIST)
            size += entry.size;
        else
            STRING_LIST_FOREACH (item, ((StringList){entry.value, entry.size}))
                size += 4 + roundup(strlen(item), 4);
    }
    return size;
}

int dict_check_bus_size(const Dict *dict, Error *error) {
    /* The margin is for the keys that are added to a request as it is sent. */
    uint64_t size = bus_size(dict) + 1024;
    if (size <= BUS_ARRAY_BYTES)
        return 0;
    return error_set(error, ERROR_LIMIT,
                     "the request takes %s on D-Bus: the limit is %s\n"
                     "split it into several, or make similar tasks one sweep",
                     format_size(size).text, format_size(BUS_ARRAY_BYTES).text);
}

int dict_append_bus(const Dict *dict, sd_bus_message *message) {
    int r = dict_status(dict);
    if (r >= 0)
        r = sd_bus_message_open_container(message, 'a', "{sv}");
    DICT_FOREACH (entry, dict)
        if (r >= 0)
            r = append_entry(&entry, message);
    return r < 0 ? r : sd_bus_message_close_container(message);
}
