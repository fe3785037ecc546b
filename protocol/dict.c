#include "protocol/dict.h"

#include <endian.h>

#define HEADER_SIZE 6
#define MAX_DEPTH 8

size_t string_list_count(StringList list) {
    size_t n = 0;
    STRING_LIST_FOREACH (item, list)
        n++;
    return n;
}

char **string_list_to_strv(StringList list) {
    char **strv = calloc(string_list_count(list) + 1, sizeof(char *));
    if (!strv)
        return NULL;
    size_t n = 0;
    STRING_LIST_FOREACH (item, list)
        strv[n++] = (char *)item;
    return strv;
}

void string_list_add(Buffer *list, const char *item) {
    buffer_append(list, item, strlen(item) + 1);
}

void string_list_printf(Buffer *list, const char *format, ...) {
    va_list args;
    va_start(args, format);
    buffer_vprintf(list, format, args);
    va_end(args);
    buffer_putc(list, '\0');
}

static uint64_t load64(const char *p) {
    uint64_t value;
    memcpy(&value, p, sizeof(value));
    return le64toh(value);
}

static void store64(char *p, uint64_t value) {
    value = htole64(value);
    memcpy(p, &value, sizeof(value));
}

static size_t key_size_at(const char *header) {
    return (unsigned char)header[1];
}

static size_t value_size_at(const char *header) {
    uint32_t size;
    memcpy(&size, header + 2, sizeof(size));
    return le32toh(size);
}

static DictEntry entry_at(const char *header) {
    const char *key = header + HEADER_SIZE;
    return (DictEntry){(DictType)header[0], key, key + key_size_at(header) + 1,
                       value_size_at(header)};
}

static Dict view_of(const char *data, size_t size) {
    return (Dict){{.data = (char *)data, .size = size}};
}

static bool bytes_are_valid(const char *data, size_t size, unsigned depth);

static bool ids_are_valid(const char *data, size_t size) {
    if (size % sizeof(IdRange) != 0)
        return false;
    for (const char *p = data; p < data + size; p += sizeof(IdRange))
        if (load64(p) > load64(p + 8) || load64(p + 8) > TASK_ID_MAX)
            return false;
    return true;
}

static bool value_is_valid(const DictEntry *entry, unsigned depth) {
    switch (entry->type) {
    case DICT_BOOL:
    case DICT_INT:
    case DICT_DOUBLE:
    case DICT_FD:
        return entry->size == sizeof(uint64_t);
    case DICT_TEXT:
    case DICT_BYTES:
        return true;
    case DICT_LIST:
        return entry->size == 0 || entry->value[entry->size - 1] == '\0';
    case DICT_IDS:
        return ids_are_valid(entry->value, entry->size);
    case DICT_DICT:
    case DICT_ARRAY:
        return depth < MAX_DEPTH && bytes_are_valid(entry->value, entry->size, depth + 1);
    }
    return false;
}

static bool bytes_are_valid(const char *data, size_t size, unsigned depth) {
    for (size_t at = 0; at < size;) {
        if (size - at < HEADER_SIZE)
            return false;
        uint64_t total =
            (uint64_t)HEADER_SIZE + key_size_at(data + at) + value_size_at(data + at) + 2;
        if (total > size - at)
            return false;
        DictEntry entry = entry_at(data + at);
        if (entry.value[-1] != '\0' || entry.value[entry.size] != '\0' ||
            !value_is_valid(&entry, depth))
            return false;
        at += total;
    }
    return true;
}

int dict_view(const void *data, size_t size, Dict *ret) {
    if (!bytes_are_valid(data, size, 0))
        return -EBADMSG;
    *ret = view_of(data, size);
    return 0;
}

void dict_clear(Dict *dict) {
    buffer_clear(&dict->bytes);
}

void dict_assign(Dict *dict, const Dict *source) {
    dict_clear(dict);
    if (source->bytes.size > 0)
        buffer_append(&dict->bytes, source->bytes.data, source->bytes.size);
    dict->bytes.failed |= source->bytes.failed;
}

bool dict_equal(const Dict *a, const Dict *b) {
    return a->bytes.size == b->bytes.size &&
           memcmp(buffer_string(&a->bytes), buffer_string(&b->bytes), a->bytes.size) == 0;
}

void dict_update(Dict *dict, const Dict *changes) {
    DICT_FOREACH (entry, changes) {
        dict_remove(dict, entry.key);
        dict_add(dict, &entry);
    }
}

void dict_remove(Dict *dict, const char *key) {
    DictEntry entry;
    if (!dict_find(dict, key, &entry))
        return;
    const char *start = entry.key - HEADER_SIZE;
    buffer_erase(&dict->bytes, (size_t)(start - dict->bytes.data),
                 (size_t)(entry.value + entry.size + 1 - start));
}

/* Appends an entry, and returns where its value goes, or NULL. */
static char *reserve(Dict *dict, DictType type, const char *key, size_t size) {
    size_t key_size = strlen(key);
    if (key_size > UINT8_MAX || size > UINT32_MAX)
        dict->bytes.failed = true;
    char *header = buffer_extend(&dict->bytes, HEADER_SIZE + key_size + size + 2);
    if (!header)
        return NULL;

    uint32_t stored_size = htole32((uint32_t)size);
    header[0] = (char)type;
    header[1] = (char)key_size;
    memcpy(header + 2, &stored_size, sizeof(stored_size));
    char *value = mempcpy(header + HEADER_SIZE, key, key_size + 1);
    value[size] = '\0';
    return value;
}

static void add(Dict *dict, DictType type, const char *key, const void *data, size_t size) {
    char *value = reserve(dict, type, key, size);
    if (value && size > 0)
        memcpy(value, data, size);
}

static void add_number(Dict *dict, DictType type, const char *key, uint64_t number) {
    char *value = reserve(dict, type, key, sizeof(number));
    if (value)
        store64(value, number);
}

static void add_nested(Dict *dict, DictType type, const char *key, const Dict *value) {
    dict->bytes.failed |= value->bytes.failed;
    add(dict, type, key, value->bytes.data, value->bytes.size);
}

void dict_add(Dict *dict, const DictEntry *entry) {
    add(dict, entry->type, entry->key, entry->value, entry->size);
}

void dict_add_bool(Dict *dict, const char *key, bool value) {
    add_number(dict, DICT_BOOL, key, value);
}

void dict_add_int(Dict *dict, const char *key, int64_t value) {
    add_number(dict, DICT_INT, key, (uint64_t)value);
}

void dict_add_double(Dict *dict, const char *key, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    add_number(dict, DICT_DOUBLE, key, bits);
}

void dict_add_fd(Dict *dict, const char *key, int fd) {
    add_number(dict, DICT_FD, key, (uint64_t)fd);
}

void dict_add_text(Dict *dict, const char *key, const char *text) {
    if (text)
        add(dict, DICT_TEXT, key, text, strlen(text));
}

void dict_add_string(Dict *dict, const char *key, const char *bytes) {
    if (bytes)
        add(dict, DICT_BYTES, key, bytes, strlen(bytes));
}

void dict_add_bytes(Dict *dict, const char *key, const void *data, size_t size) {
    add(dict, DICT_BYTES, key, data, size);
}

void dict_add_list(Dict *dict, const char *key, StringList list) {
    add(dict, DICT_LIST, key, list.data, list.size);
}

void dict_add_strv(Dict *dict, const char *key, char *const *strv) {
    size_t size = 0;
    for (char *const *item = strv; *item; item++)
        size += strlen(*item) + 1;
    char *p = reserve(dict, DICT_LIST, key, size);
    for (char *const *item = strv; p && *item; item++)
        p = stpcpy(p, *item) + 1;
}

void dict_add_ids(Dict *dict, const char *key, const Ids *ids) {
    dict->bytes.failed |= ids->failed;
    char *p = reserve(dict, DICT_IDS, key, ids->n * sizeof(IdRange));
    for (size_t i = 0; p && i < ids->n; i++, p += sizeof(IdRange)) {
        store64(p, ids->ranges[i].first);
        store64(p + 8, ids->ranges[i].last);
    }
}

void dict_add_dict(Dict *dict, const char *key, const Dict *value) {
    add_nested(dict, DICT_DICT, key, value);
}

void dict_push(Dict *array, const Dict *item) {
    add_nested(array, DICT_DICT, "", item);
}

void dict_add_array(Dict *dict, const char *key, const Dict *array) {
    add_nested(dict, DICT_ARRAY, key, array);
}

bool dict_next(const Dict *dict, DictEntry *entry) {
    size_t at = entry->value ? (size_t)(entry->value + entry->size + 1 - dict->bytes.data) : 0;
    if (at >= dict->bytes.size)
        return false;
    *entry = entry_at(dict->bytes.data + at);
    return true;
}

bool dict_find(const Dict *dict, const char *key, DictEntry *ret) {
    DICT_FOREACH (entry, dict)
        if (entry.key[0] == key[0] && streq(entry.key, key)) {
            *ret = entry;
            return true;
        }
    *ret = (DictEntry){0};
    return false;
}

/* An absent key gives an entry of no type, for which every accessor has its fallback. */
static DictEntry lookup(const Dict *dict, const char *key) {
    DictEntry entry;
    dict_find(dict, key, &entry);
    return entry;
}

bool dict_has(const Dict *dict, const char *key) {
    return lookup(dict, key).key != NULL;
}

bool dict_is_set(const Dict *dict, const char *key) {
    DictEntry entry = lookup(dict, key);
    return dict_entry_int(&entry, entry.size > 0) != 0;
}

int64_t dict_entry_int(const DictEntry *entry, int64_t fallback) {
    bool is_int = entry->type == DICT_INT || entry->type == DICT_BOOL || entry->type == DICT_FD;
    return is_int ? (int64_t)load64(entry->value) : fallback;
}

double dict_entry_double(const DictEntry *entry, double fallback) {
    if (entry->type == DICT_INT)
        return (double)dict_entry_int(entry, 0);
    if (entry->type != DICT_DOUBLE)
        return fallback;
    uint64_t bits = load64(entry->value);
    double value;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

Dict dict_entry_dict(const DictEntry *entry) {
    bool nested = entry->type == DICT_DICT || entry->type == DICT_ARRAY;
    return nested ? view_of(entry->value, entry->size) : (Dict){0};
}

void dict_entry_ids(const DictEntry *entry, Ids *ids) {
    for (size_t at = 0; entry->type == DICT_IDS && at < entry->size; at += sizeof(IdRange))
        ids_add_range(ids, load64(entry->value + at), load64(entry->value + at + 8));
}

bool dict_get_bool(const Dict *dict, const char *key) {
    return dict_get_int(dict, key, 0) != 0;
}

int64_t dict_get_int(const Dict *dict, const char *key, int64_t fallback) {
    DictEntry entry = lookup(dict, key);
    return dict_entry_int(&entry, fallback);
}

const char *dict_get_string(const Dict *dict, const char *key) {
    DictEntry entry = lookup(dict, key);
    return entry.type == DICT_TEXT || entry.type == DICT_BYTES ? entry.value : NULL;
}

StringList dict_get_list(const Dict *dict, const char *key) {
    DictEntry entry = lookup(dict, key);
    return entry.type == DICT_LIST ? (StringList){entry.value, entry.size} : (StringList){0};
}

Dict dict_get_dict(const Dict *dict, const char *key) {
    DictEntry entry = lookup(dict, key);
    return dict_entry_dict(&entry);
}

void dict_get_ids(const Dict *dict, const char *key, Ids *ids) {
    DictEntry entry = lookup(dict, key);
    dict_entry_ids(&entry, ids);
}
