#include "cli/output/json.h"

#include "base/text.h"
#include "cli/output/format.h"

/* Sixteen digits hold a time to the microsecond, and do not show 0.1 as 0.10000000000000001. */
#define DUMP_FLAGS (JSON_ENCODE_ANY | JSON_REAL_PRECISION(16))

static json_t *checked(json_t *value) {
    if (!value)
        out_of_memory();
    return value;
}

json_t *json_from_bytes(const char *data, size_t size) {
    if (utf8_is_valid(data, size))
        return checked(json_stringn_nocheck(data, size));
    _cleanup_buffer_ Buffer valid = {0};
    text_append_utf8(&valid, data, size);
    return checked(json_stringn_nocheck(valid.data, valid.size));
}

json_t *json_from_text(const char *text) {
    return text ? json_from_bytes(text, strlen(text)) : json_null();
}

json_t *json_from_double(double value) {
    if (value > -0x1p53 && value < 0x1p53 && value == (double)(json_int_t)value)
        return checked(json_integer((json_int_t)value));
    return json_real(value) ?: json_null();
}

static json_t *json_from_array(const cgsched_record *record, const char *key) {
    json_t *array = checked(json_array());
    const cgsched_record *item;
    for (const char *const *text = cgsched_record_strings(record, key); *text; text++)
        must(json_array_append_new(array, json_from_text(*text)));
    for (size_t i = 0; (item = cgsched_record_at(record, key, i)); i++)
        must(json_array_append_new(array, json_from_record(item)));
    return array;
}

json_t *json_from_key(const cgsched_record *record, const char *key) {
    _cleanup_buffer_ Buffer ids = {0};
    size_t size;
    const char *bytes;

    switch (cgsched_record_type(record, key)) {
    case CGSCHED_FLAG:
        return json_boolean(cgsched_record_flag(record, key));
    case CGSCHED_INT:
        return checked(json_integer(cgsched_record_int(record, key, 0)));
    case CGSCHED_DOUBLE:
        return json_from_double(cgsched_record_double(record, key, 0));
    case CGSCHED_STRING:
        bytes = cgsched_record_bytes(record, key, &size);
        return json_from_bytes(bytes, size);
    case CGSCHED_STRINGS:
    case CGSCHED_RECORDS:
        return json_from_array(record, key);
    case CGSCHED_IDS:
        format_ids(record, key, 0, &ids);
        return json_from_text(buffer_string(&ids));
    case CGSCHED_RECORD:
        return json_from_record(cgsched_record_child(record, key));
    default:
        return json_null();
    }
}

static json_t *add_record(json_t *object, const cgsched_record *record) {
    const char *key;
    for (size_t i = 0; (key = cgsched_record_key(record, i)); i++)
        must(json_object_set_new_nocheck(object, key, json_from_key(record, key)));
    return object;
}

json_t *json_from_record(const cgsched_record *record) {
    return add_record(checked(json_object()), record);
}

void json_fill(json_t *object, const char *const *keys) {
    for (; *keys; keys++)
        if (!json_object_get(object, *keys))
            must(json_object_set_new_nocheck(object, *keys, json_null()));
}

json_t *json_from_task(const cgsched_record *task) {
    static const char *const keys[] = {
        "id",     "name",         "group",      "parent",   "uid",         "attempt",
        "argv",   "cwd",          "state",      "reason",   "message",     "exit_code",
        "signal", "submitted_at", "started_at", "ended_at", "cpu_seconds", "peak_memory",
        "gpus",   "pid",          "cgroup",     "enforced", NULL,
    };
    json_t *object = checked(json_object());
    json_fill(object, keys);
    must(json_object_set_new_nocheck(object, "gpus", json_array()));
    return add_record(object, task);
}

/* jansson escapes the C0 controls only. A terminal also obeys DEL, the C1 controls and the marks
 * that reorder text, whose UTF-8 begins with one of these bytes. */
#define CONTROL_STARTS "\x7f\xc2\xe2"

/* Frees the value. */
static char *encode(json_t *value, size_t flags) {
    char *text = json_dumps(value, DUMP_FLAGS | flags);
    if (!text)
        out_of_memory();
    json_decref(value);
    return text;
}

static void print_encoded(const char *text) {
    for (const char *p = text; *p;) {
        size_t plain = strcspn(p, CONTROL_STARTS);
        fwrite(p, 1, plain, stdout);
        p += plain;
        if (!*p)
            break;

        _cleanup_buffer_ Buffer escaped = {0};
        size_t size = MAX(utf8_decode(p, strnlen(p, 3), NULL), 1);
        text_append_printable(&escaped, p, size);
        fputs(*p == '\x7f' ? "\\u007f" : buffer_string(&escaped), stdout);
        p += size;
    }
}

static void dump(json_t *value, size_t flags) {
    _cleanup_free_ char *text = encode(value, flags);
    print_encoded(text);
}

void json_print(json_t *value) {
    dump(value, isatty(STDOUT_FILENO) ? JSON_INDENT(2) : 0);
    putchar('\n');
}

void json_print_text(const char *text) {
    size_t size = strlen(text);
    if (text_plain_length(text, size) < size || strpbrk(text, "\"\\")) {
        dump(json_from_text(text), 0);
        return;
    }
    putchar('"');
    fwrite(text, 1, size, stdout);
    putchar('"');
}

void json_print_line(json_t *value) {
    dump(value, 0);
    putchar('\n');
}

void json_stream_begin_item(JsonStream *stream) {
    fputs(TAKE(stream->started, true) ? ",\n" : "[\n", stdout);
}

void json_stream_add(JsonStream *stream, json_t *value) {
    json_stream_begin_item(stream);
    dump(value, 0);
}

void json_stream_open_object(JsonStream *stream, json_t *members) {
    json_stream_begin_item(stream);
    putchar('{');
    dump(members, JSON_EMBED);
}

void json_stream_key(const char *key) {
    printf(", \"%s\": ", key);
}

void json_stream_close_object(void) {
    putchar('}');
}

/* Prints the bytes as a part of a string, without the quotes. */
static void print_string_piece(const char *data, size_t size) {
    _cleanup_free_ char *text = encode(json_from_bytes(data, size), 0);
    text[strlen(text) - 1] = '\0';
    print_encoded(text + 1);
}

/* The size of the bytes without a last UTF-8 sequence that further bytes could complete. Cutting
 * before a sequence's first byte never changes how the text is decoded. */
static size_t size_without_open_sequence(const char *data, size_t size) {
    for (size_t back = 1; back <= MIN(size, 3); back++)
        if ((unsigned char)data[size - back] >= 0xc0)
            return size - back;
    return size;
}

/* The cookie is a Buffer of the bytes that are not printed yet. */
static ssize_t write_string(void *cookie, const char *data, size_t size) {
    Buffer *held = cookie;
    buffer_append(held, data, size);
    must(buffer_status(held));
    size_t whole = size_without_open_sequence(buffer_string(held), held->size);
    if (whole > 0) {
        print_string_piece(held->data, whole);
        memmove(held->data, held->data + whole, held->size - whole);
        buffer_truncate(held, held->size - whole);
    }
    return ferror(stdout) ? 0 : (ssize_t)size;
}

static int close_string(void *cookie) {
    Buffer *held = cookie;
    print_string_piece(buffer_string(held), held->size);
    putchar('"');
    buffer_clear(held);
    free(held);
    return 0;
}

FILE *json_string_open(void) {
    FILE *file = fopencookie(xnew(Buffer), "w",
                             (cookie_io_functions_t){.write = write_string, .close = close_string});
    if (!file)
        out_of_memory();
    putchar('"');
    return file;
}

void json_stream_end(JsonStream *stream) {
    puts(stream->started ? "\n]" : "[]");
}

void json_print_ids(const cgsched_record *record, const char *key) {
    _cleanup_ids_ Ids ids = {0};
    const char *separator = "";
    record_ids(record, key, &ids);
    putchar('[');
    IDS_FOREACH (id, &ids)
        printf("%s%" PRIu64, TAKE(separator, ", "), id);
    puts("]");
}

void json_print_array(const cgsched_record *record, const char *key) {
    json_t *array = json_array();
    const cgsched_record *item;
    for (size_t i = 0; (item = cgsched_record_at(record, key, i)); i++)
        json_array_append_new(array, json_from_record(item));
    json_print(array);
}
