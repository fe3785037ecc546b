/* A small dictionary of typed values, flat in one buffer.
 *
 * Requests, replies, stored options and the keeper's messages are all dictionaries, so each can
 * gain a key without a new format. The bytes are the encoding; an entry is
 *
 *     type (1 byte) | key size (1) | value size (4, little-endian) | key | NUL | value | NUL
 *
 * Numbers and ids are 8 bytes, little-endian. A list holds strings, each with its NUL. The encoding
 * is stored on disk, so it must not change.
 *
 * Look-ups are linear and find the first entry of a key. What they return points into the
 * dictionary, and lasts until it changes. A zeroed Dict is empty; for failure, see Buffer. */
#pragma once

#include "base/buffer.h"
#include "protocol/ids.h"

typedef enum DictType {
    DICT_BOOL = 'b',
    DICT_INT = 'x',
    DICT_DOUBLE = 'd',
    DICT_TEXT = 's',  /* for people; made valid UTF-8 where that is needed */
    DICT_BYTES = 'y', /* exact */
    DICT_LIST = 'l',
    DICT_IDS = 'i',
    DICT_FD = 'h', /* a descriptor that the dictionary does not own */
    DICT_DICT = 'e',
    DICT_ARRAY = 'a', /* of dictionaries: a dictionary whose entries have empty keys */
} DictType;

typedef struct Dict {
    Buffer bytes;
} Dict;

typedef struct DictEntry {
    DictType type;
    const char *key;
    const char *value; /* followed by a NUL */
    size_t size;
} DictEntry;

/* Strings one after another, each ending in a NUL. A view: it owns nothing. */
typedef struct StringList {
    const char *data;
    size_t size;
} StringList;

#define STRING_LIST_FOREACH(item, list)                                                            \
    for (const char *item = (list).data; item && item < (list).data + (list).size;                 \
         item += strlen(item) + 1)

size_t string_list_count(StringList list);
/* A NULL-terminated array that points into the list; free() the array alone. NULL without memory.
 */
char **string_list_to_strv(StringList list);
/* These add one string to a list that is being built in a buffer. */
void string_list_add(Buffer *list, const char *item);
void string_list_printf(Buffer *list, const char *format, ...) _printf_(2, 3);

static inline StringList string_list_of(const Buffer *buffer) {
    return (StringList){buffer->data, buffer->size};
}

void dict_clear(Dict *dict);
#define _cleanup_dict_ _cleanup_(dict_clear)

static inline int dict_status(const Dict *dict) {
    return buffer_status(&dict->bytes);
}

/* Validates untrusted bytes, and makes a view of them, which must not be changed or cleared. Fails
 * with -EBADMSG. */
int dict_view(const void *data, size_t size, Dict *ret);
/* Makes dict a copy of source. */
void dict_assign(Dict *dict, const Dict *source);
/* The same entries in the same order. */
bool dict_equal(const Dict *a, const Dict *b);
/* Replaces or adds every entry of `changes`. */
void dict_update(Dict *dict, const Dict *changes);
void dict_remove(Dict *dict, const char *key);

/* These append without looking for the key: remove it first if it may be there. */
void dict_add(Dict *dict, const DictEntry *entry);
void dict_add_bool(Dict *dict, const char *key, bool value);
void dict_add_int(Dict *dict, const char *key, int64_t value);
void dict_add_double(Dict *dict, const char *key, double value);
void dict_add_fd(Dict *dict, const char *key, int fd);
/* A NULL string adds nothing. */
void dict_add_text(Dict *dict, const char *key, const char *text);
void dict_add_string(Dict *dict, const char *key, const char *bytes);
void dict_add_bytes(Dict *dict, const char *key, const void *data, size_t size);
void dict_add_list(Dict *dict, const char *key, StringList list);
void dict_add_strv(Dict *dict, const char *key, char *const *strv);
void dict_add_ids(Dict *dict, const char *key, const Ids *ids);
void dict_add_dict(Dict *dict, const char *key, const Dict *value);
/* An array is built with dict_push(), then added. */
void dict_push(Dict *array, const Dict *item);
void dict_add_array(Dict *dict, const char *key, const Dict *array);

/* Steps to the next entry; start from a zeroed one. */
bool dict_next(const Dict *dict, DictEntry *entry);
#define DICT_FOREACH(entry, dict) for (DictEntry entry = {0}; dict_next((dict), &entry);)

bool dict_find(const Dict *dict, const char *key, DictEntry *ret);
bool dict_has(const Dict *dict, const char *key);
/* Whether the key is there, with a value that is not false, 0 or empty. */
bool dict_is_set(const Dict *dict, const char *key);

/* The value of an entry; the fallback, or nothing, if it is of another type. */
int64_t dict_entry_int(const DictEntry *entry, int64_t fallback);  /* also a bool or descriptor */
double dict_entry_double(const DictEntry *entry, double fallback); /* also an int */
Dict dict_entry_dict(const DictEntry *entry);                      /* a view; also an array */
void dict_entry_ids(const DictEntry *entry, Ids *ids);             /* appends */

/* The same by key, which may be absent. */
bool dict_get_bool(const Dict *dict, const char *key);
int64_t dict_get_int(const Dict *dict, const char *key, int64_t fallback);
const char *dict_get_string(const Dict *dict, const char *key); /* text or bytes; else NULL */
StringList dict_get_list(const Dict *dict, const char *key);
Dict dict_get_dict(const Dict *dict, const char *key);
void dict_get_ids(const Dict *dict, const char *key, Ids *ids);

static inline uint64_t dict_get_uint(const Dict *dict, const char *key, uint64_t fallback) {
    return (uint64_t)dict_get_int(dict, key, (int64_t)fallback);
}

static inline void dict_add_uint(Dict *dict, const char *key, uint64_t value) {
    dict_add_int(dict, key, (int64_t)value);
}
