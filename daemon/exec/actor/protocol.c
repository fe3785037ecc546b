#include "daemon/exec/actor/protocol.h"

#include <endian.h>
#include <jansson.h>

#include "base/text.h"

#define SHOWN_BYTES 60

/* One member of a JSON answer. */
typedef struct Member {
    json_t *value; /* or NULL */
    const char *text;
    size_t size;
} Member;

typedef struct Members {
    Member id, output, error;
} Members;

typedef struct Cursor {
    const char *at, *end;
} Cursor;

void answer_clear(Answer *answer) {
    buffer_clear(&answer->bytes);
    buffer_clear(&answer->error);
}

static bool has_frames(Protocol protocol) {
    return protocol == PROTOCOL_BINARY || protocol == PROTOCOL_TASK;
}

static int append_dumped(const char *data, size_t size, void *out) {
    buffer_append(out, data, size);
    return 0;
}

void protocol_encode(Protocol protocol, TaskId call, const char *input, size_t size, Buffer *out) {
    if (has_frames(protocol)) {
        const FrameHeader header = {htole64(call), 0, htole32((uint32_t)size)};
        buffer_append(out, &header, sizeof(header));
    }
    if (protocol == PROTOCOL_JSON) {
        json_auto_t *request =
            json_pack("{s:I,s:s%}", "id", (json_int_t)call, "input", input, size);
        must(json_dump_callback(request, append_dumped, out, JSON_COMPACT));
    } else
        buffer_append(out, input, size);
    if (!has_frames(protocol))
        buffer_putc(out, '\n');
    must(buffer_status(out));
}

int protocol_blame(const char *fault, const char *data, size_t size, Error *error) {
    _cleanup_buffer_ Buffer shown = {0};
    size -= size > 0 && data[size - 1] == '\n';
    text_append_printable(&shown, data, MIN(size, SHOWN_BYTES));
    return error_set(error, ERROR_INVALID, "the worker %s: '%s%s'", fault, buffer_string(&shown),
                     size > SHOWN_BYTES ? "..." : "");
}

static int blame_size(Error *error) {
    return error_set(error, ERROR_LIMIT,
                     "the worker's answer is longer than %s: have it write a file, and answer with "
                     "the name",
                     format_size(LIMIT_CALL_BYTES).text);
}

size_t protocol_frame_size(const char *data, size_t size, TaskId *ret_call) {
    FrameHeader header;
    if (size < sizeof(header))
        return 0;
    memcpy(&header, data, sizeof(header));
    *ret_call = le64toh(header.call);
    return le32toh(header.size) <= size - sizeof(header) ? sizeof(header) + le32toh(header.size)
                                                         : 0;
}

static int decode_dict(const char *data, size_t size, Answer *ret, Error *error) {
    Dict body;
    DictEntry entry = {.value = ""};
    bool is_valid = dict_view(data, size, &body) >= 0;
    ret->is_skipped = is_valid && dict_get_bool(&body, "skipped");
    if (ret->is_skipped)
        return 1;
    if (!is_valid || dict_find(&body, "data", &entry) == dict_get_bool(&body, "in_file"))
        return protocol_blame("wrote a frame that is no answer", data, size, error);
    if (dict_has(&body, "data"))
        buffer_append(&ret->bytes, entry.value, entry.size);
    ret->failed = dict_has(&body, "error");
    if (ret->failed)
        buffer_puts(&ret->error, dict_get_string(&body, "error") ?: "");
    ret->in_file = dict_get_bool(&body, "in_file");
    ret->next = dict_get_uint(&body, "next", 0);
    if (ret->next > 0 && (ret->in_file || ret->bytes.size > MOST_EMBEDDED))
        return protocol_blame("went on before its result was stored", data, size, error);
    ret->printed = dict_get_bool(&body, "printed");
    ret->is_last = dict_get_bool(&body, "last");
    ret->cpu = (usec_t)MAX(dict_get_int(&body, "cpu", 0), 0);
    return 1;
}

static int decode_frame(Protocol protocol, TaskId call, const char *data, size_t size, Answer *ret,
                        Error *error) {
    FrameHeader header;
    if (size < sizeof(header))
        return 0;
    memcpy(&header, data, sizeof(header));
    if (le64toh(header.call) != call ||
        le32toh(header.status) > (protocol == PROTOCOL_BINARY ? FRAME_ERROR : FRAME_OK))
        return protocol_blame("wrote something other than this call's frame", data, size, error);
    if (le32toh(header.size) > LIMIT_CALL_BYTES)
        return blame_size(error);

    size_t total = sizeof(header) + le32toh(header.size);
    if (size > total)
        return protocol_blame("wrote more after its answer", data + total, size - total, error);
    if (size < total)
        return 0;
    if (protocol == PROTOCOL_TASK)
        return decode_dict(data + sizeof(header), size - sizeof(header), ret, error);
    ret->failed = le32toh(header.status) == FRAME_ERROR;
    buffer_append(ret->failed ? &ret->error : &ret->bytes, data + sizeof(header),
                  size - sizeof(header));
    return 1;
}

static void members_clear(Members *members) {
    json_decref(members->id.value);
    json_decref(members->output.value);
    json_decref(members->error.value);
}

/* The line ends in a newline, which stops this. */
static void skip_space(Cursor *cursor) {
    cursor->at += strspn(cursor->at, " \t\r");
}

static bool take_mark(Cursor *cursor, char mark) {
    skip_space(cursor);
    bool found = *cursor->at == mark;
    cursor->at += found;
    return found;
}

static Member take_value(Cursor *cursor) {
    json_error_t progress;
    skip_space(cursor);
    Member member = {.text = cursor->at};
    member.value = json_loadb(cursor->at, (size_t)(cursor->end - cursor->at),
                              JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL |
                                  JSON_DECODE_INT_AS_REAL,
                              &progress);
    member.size = member.value ? (size_t)progress.position : 0;
    cursor->at += member.size;
    return member;
}

/* The object is taken apart here so that the output's own text is kept: written out again from its
 * value, 0.1 would become 0.10000000000000001. */
static bool take_members(Cursor *cursor, Members *members) {
    if (!take_mark(cursor, '{'))
        return false;
    do {
        json_auto_t *key = take_value(cursor).value;
        const char *name = json_string_value(key);
        Member member = name && take_mark(cursor, ':') ? take_value(cursor) : (Member){0};
        if (!member.value)
            return false;
        Member *wanted = streq(name, "id")       ? &members->id
                         : streq(name, "output") ? &members->output
                         : streq(name, "error")  ? &members->error
                                                 : NULL;
        json_decref(wanted ? TAKE(*wanted, member).value : member.value);
    } while (take_mark(cursor, ','));
    return take_mark(cursor, '}') && take_mark(cursor, '\n');
}

static int decode_json(TaskId call, const char *line, size_t size, Answer *ret, Error *error) {
    _cleanup_(members_clear) Members members = {0};
    if (!take_members(&(Cursor){line, line + size - 1}, &members))
        return protocol_blame("printed a line that is not a JSON object", line, size, error);
    if (json_number_value(members.id.value) != (double)call)
        return protocol_blame("answered without this call's \"id\"", line, size, error);

    ret->failed = members.error.value && !json_is_null(members.error.value);
    const Member *member = ret->failed ? &members.error : &members.output;
    if (!member->value)
        return protocol_blame("answered with neither \"output\" nor \"error\"", line, size, error);
    Buffer *out = ret->failed ? &ret->error : &ret->bytes;
    if (json_is_string(member->value))
        buffer_append(out, json_string_value(member->value), json_string_length(member->value));
    else
        buffer_append(out, member->text, member->size);
    if (!ret->failed)
        buffer_putc(&ret->bytes, '\n');
    return 1;
}

int protocol_decode(Protocol protocol, TaskId call, const char *data, size_t size, size_t seen,
                    Answer *ret, Error *error) {
    if (has_frames(protocol))
        return decode_frame(protocol, call, data, size, ret, error);

    const char *newline = memchr(data + seen, '\n', size - seen);
    if (!newline)
        return size >= PROTOCOL_MOST_BYTES ? blame_size(error) : 0;
    if (newline + 1 < data + size)
        return protocol_blame("printed more than one line for one call", data, size, error);
    if (protocol == PROTOCOL_JSON)
        return decode_json(call, data, size, ret, error);
    buffer_append(&ret->bytes, data, size);
    return 1;
}
