/* A reply, indexed once so that no getter allocates or fails. */
#include "lib/record.h"

#include <fcntl.h>

typedef struct Field {
    DictEntry entry;
    size_t n; /* records, strings or ranges */
    cgsched_record *records;
    char **strings;
    cgsched_range *ranges;
    int fd;
} Field;

struct cgsched_record {
    Dict dict; /* the outermost record owns it; the others are views */
    Field *fields;
    size_t n_fields;
};

static int record_index(cgsched_record *record);

static size_t count_entries(const Dict *dict) {
    size_t n = 0;
    DICT_FOREACH (entry, dict)
        n++;
    return n;
}

static int index_records(Field *field) {
    Dict nested = dict_entry_dict(&field->entry);
    bool is_array = field->entry.type == DICT_ARRAY;
    field->records = calloc(is_array ? count_entries(&nested) + 1 : 1, sizeof(cgsched_record));
    if (!field->records)
        return -ENOMEM;

    if (is_array) {
        DICT_FOREACH (item, &nested)
            field->records[field->n++].dict = dict_entry_dict(&item);
    } else
        field->records[field->n++].dict = nested;

    int r = 0;
    for (size_t i = 0; r >= 0 && i < field->n; i++)
        r = record_index(&field->records[i]);
    return r;
}

static int index_ranges(Field *field) {
    _cleanup_ids_ Ids ids = {0};
    dict_entry_ids(&field->entry, &ids);
    field->ranges = calloc(ids.n + 1, sizeof(cgsched_range));
    if (!field->ranges || ids.failed)
        return -ENOMEM;
    for (; field->n < ids.n; field->n++)
        field->ranges[field->n] =
            (cgsched_range){ids.ranges[field->n].first, ids.ranges[field->n].last};
    return 0;
}

static int index_field(Field *field) {
    StringList list = {field->entry.value, field->entry.size};
    switch (field->entry.type) {
    case DICT_DICT:
    case DICT_ARRAY:
        return index_records(field);
    case DICT_IDS:
        return index_ranges(field);
    case DICT_LIST:
        field->n = string_list_count(list);
        field->strings = string_list_to_strv(list);
        return field->strings ? 0 : -ENOMEM;
    case DICT_FD:
        field->fd = fcntl((int)dict_entry_int(&field->entry, -1), F_DUPFD_CLOEXEC, 3);
        return field->fd < 0 ? -errno : 0;
    default:
        return 0;
    }
}

static int record_index(cgsched_record *record) {
    record->fields = calloc(count_entries(&record->dict) + 1, sizeof(Field));
    if (!record->fields)
        return -ENOMEM;

    DICT_FOREACH (entry, &record->dict) {
        Field *field = &record->fields[record->n_fields++];
        *field = (Field){.entry = entry, .fd = -1};
        int r = index_field(field);
        if (r < 0)
            return r;
    }
    return 0;
}

static void record_clear_index(cgsched_record *record) {
    for (size_t i = 0; i < record->n_fields; i++) {
        Field *field = &record->fields[i];
        for (size_t j = 0; field->records && j < field->n; j++)
            record_clear_index(&field->records[j]);
        free(field->records);
        free(field->strings);
        free(field->ranges);
        safe_close(field->fd);
    }
    free(record->fields);
}

void cgsched_record_free(cgsched_record *record) {
    if (!record)
        return;
    record_clear_index(record);
    dict_clear(&record->dict);
    free(record);
}

int record_new(Dict *dict, cgsched_record **ret) {
    _cleanup_record_ cgsched_record *record = calloc(1, sizeof(*record));
    if (!record || dict_status(dict) < 0)
        return -ENOMEM;
    record->dict = TAKE(*dict, (Dict){0});

    int r = record_index(record);
    if (r < 0)
        return r;
    *ret = TAKE_PTR(record);
    return 0;
}

int record_copy(const cgsched_record *record, cgsched_record **ret) {
    _cleanup_dict_ Dict copy = {0};
    for (const Field *field = record->fields; field < record->fields + record->n_fields; field++) {
        if (field->fd >= 0)
            dict_add_fd(&copy, field->entry.key, field->fd);
        else
            dict_add(&copy, &field->entry);
    }
    return record_new(&copy, ret);
}

const Dict *record_dict(const cgsched_record *record) {
    return &record->dict;
}

/* An absent key gives a field of no type, for which every getter has its fallback. */
static const Field *lookup(const cgsched_record *record, const char *key) {
    static const Field absent = {.fd = -1};
    for (size_t i = 0; record && i < record->n_fields; i++)
        if (record->fields[i].entry.key[0] == key[0] && streq(record->fields[i].entry.key, key))
            return &record->fields[i];
    return &absent;
}

const char *cgsched_record_key(const cgsched_record *record, size_t index) {
    return record && index < record->n_fields ? record->fields[index].entry.key : NULL;
}

cgsched_type cgsched_record_type(const cgsched_record *record, const char *key) {
    static const uint8_t types[UINT8_MAX] = {
        [DICT_BOOL] = CGSCHED_FLAG,     [DICT_INT] = CGSCHED_INT,
        [DICT_DOUBLE] = CGSCHED_DOUBLE, [DICT_TEXT] = CGSCHED_STRING,
        [DICT_BYTES] = CGSCHED_STRING,  [DICT_LIST] = CGSCHED_STRINGS,
        [DICT_IDS] = CGSCHED_IDS,       [DICT_FD] = CGSCHED_FD,
        [DICT_DICT] = CGSCHED_RECORD,   [DICT_ARRAY] = CGSCHED_RECORDS,
    };
    return (cgsched_type)types[lookup(record, key)->entry.type];
}

bool cgsched_record_flag(const cgsched_record *record, const char *key) {
    return cgsched_record_int(record, key, 0) != 0;
}

int64_t cgsched_record_int(const cgsched_record *record, const char *key, int64_t fallback) {
    const Field *field = lookup(record, key);
    return field->fd >= 0 ? fallback : dict_entry_int(&field->entry, fallback);
}

double cgsched_record_double(const cgsched_record *record, const char *key, double fallback) {
    return dict_entry_double(&lookup(record, key)->entry, fallback);
}

const void *cgsched_record_bytes(const cgsched_record *record, const char *key, size_t *ret_size) {
    const DictEntry *entry = &lookup(record, key)->entry;
    bool is_string = entry->type == DICT_TEXT || entry->type == DICT_BYTES;
    *ret_size = is_string ? entry->size : 0;
    return is_string ? entry->value : NULL;
}

const char *cgsched_record_string(const cgsched_record *record, const char *key) {
    size_t size;
    return cgsched_record_bytes(record, key, &size);
}

bool cgsched_record_is_text(const cgsched_record *record, const char *key) {
    return lookup(record, key)->entry.type == DICT_TEXT;
}

const char *const *cgsched_record_strings(const cgsched_record *record, const char *key) {
    static const char *const none[] = {NULL};
    const Field *field = lookup(record, key);
    return field->strings ? (const char *const *)field->strings : none;
}

const cgsched_range *cgsched_record_ids(const cgsched_record *record, const char *key,
                                        size_t *ret_n) {
    const Field *field = lookup(record, key);
    *ret_n = field->ranges ? field->n : 0;
    return field->ranges;
}

int cgsched_record_fd(const cgsched_record *record, const char *key) {
    return lookup(record, key)->fd;
}

const cgsched_record *cgsched_record_child(const cgsched_record *record, const char *key) {
    const Field *field = lookup(record, key);
    return field->entry.type == DICT_DICT ? field->records : NULL;
}

uint64_t cgsched_record_count(const cgsched_record *record, const char *key) {
    const Field *field = lookup(record, key);
    if (!field->ranges)
        return field->n;

    uint64_t count = 0;
    for (size_t i = 0; i < field->n; i++)
        count = saturating_add(count, field->ranges[i].last - field->ranges[i].first + 1);
    return count;
}

const cgsched_record *cgsched_record_at(const cgsched_record *record, const char *key,
                                        size_t index) {
    const Field *field = lookup(record, key);
    return field->entry.type == DICT_ARRAY && index < field->n ? &field->records[index] : NULL;
}
