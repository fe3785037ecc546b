#include "base/textfile.h"

#include <iconv.h>

#include "base/file.h"
#include "base/units.h"

#define UTF8_MARK "\xef\xbb\xbf"
#define DOS_END_OF_FILE '\x1a'

typedef struct Signature {
    const char *bytes;
    size_t size;
    const char *name;
} Signature;

/* UTF-32LE comes first, as its mark begins with that of UTF-16LE. */
static const Signature marks[] = {
    {"\xff\xfe\0\0", 4, "UTF-32LE"},
    {"\0\0\xfe\xff", 4, "UTF-32BE"},
    {"\xff\xfe", 2, "UTF-16LE"},
    {"\xfe\xff", 2, "UTF-16BE"},
    {0},
};

static const Signature not_text[] = {
    {"PK\3\4", 4, "a spreadsheet, a document or a zip archive: save it as CSV or plain text"},
    {"\xd0\xcf\x11\xe0", 4, "a spreadsheet or a document: save it as CSV or plain text"},
    {"{\\rtf", 5, "rich text: save it as plain text"},
    {"\x1f\x8b", 2, "compressed: unpack it with gunzip"},
    {0},
};

static const char *find_signature(const Signature *signatures, const char *data, size_t size) {
    for (const Signature *s = signatures; s->name; s++)
        if (size >= s->size && memcmp(data, s->bytes, s->size) == 0)
            return s->name;
    return NULL;
}

/* Names that end in NULs have zero bytes too, so it takes a line break or mostly ASCII. `low` is
 * the place of the low byte in each pair. */
static bool looks_like_utf16(const char *data, size_t size, size_t low) {
    size_t ascii = 0;
    bool has_lines = false;
    if (size % 2 != 0)
        return false;
    for (size_t at = 0; at < size; at += 2) {
        char c = data[at + low];
        if (data[at + 1 - low] != '\0')
            continue;
        if (c == '\0')
            return false;
        has_lines = has_lines || c == '\n' || c == '\r';
        ascii++;
    }
    return has_lines || ascii * 3 > size;
}

/* NULL if the bytes need no converting. */
static const char *find_encoding(const char *data, size_t size) {
    const char *marked = find_signature(marks, data, size);
    if (marked)
        return marked;
    if (looks_like_utf16(data, size, 0))
        return "UTF-16LE";
    return looks_like_utf16(data, size, 1) ? "UTF-16BE" : NULL;
}

/* Stops at the first character that is not valid, with -EILSEQ. */
static int convert(const char *encoding, const char *data, size_t size, Buffer *out) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return -errno;

    int r = 0;
    for (char *in = (char *)data; size > 0 && r == 0;) {
        char chunk[4096], *end = chunk;
        size_t room = sizeof(chunk);
        if (iconv(converter, &in, &size, &end, &room) == (size_t)-1 && errno != E2BIG)
            r = -EILSEQ;
        buffer_append(out, chunk, (size_t)(end - chunk));
    }
    iconv_close(converter);
    return out->failed ? -ENOMEM : r;
}

/* Appends up to the first NUL, and returns whether there was none. */
static bool append_lines(const char *p, const char *end, Buffer *out, size_t *line) {
    while (p < end) {
        /* Any line can have a mark, once files have been joined by cat. */
        if (end - p >= 3 && memcmp(p, UTF8_MARK, 3) == 0) {
            p += 3;
            continue;
        }
        const char *start = p;
        while (p < end && *p != '\n' && *p != '\r' && *p != '\0')
            p++;
        buffer_append(out, start, (size_t)(p - start));
        if (p < end && *p == '\0')
            return false;
        buffer_putc(out, '\n');
        if (p == end)
            break;

        /* CR CR LF is a CRLF that went through a text mode twice. */
        if (end - p >= 3 && memcmp(p, "\r\r\n", 3) == 0)
            p += 3;
        else
            p += end - p >= 2 && memcmp(p, "\r\n", 2) == 0 ? 2 : 1;
        ++*line;
    }
    return true;
}

int textfile_decode(const char *data, size_t size, Buffer *out, Error *error) {
    if (size == 0)
        return 0;
    const char *other = find_signature(not_text, data, size);
    if (other)
        return error_set(error, ERROR_INVALID, "this file is %s", other);

    _cleanup_buffer_ Buffer converted = {0};
    const char *encoding = find_encoding(data, size);
    int r = encoding ? convert(encoding, data, size, &converted) : 0;
    if (r < 0 && r != -EILSEQ)
        return error_set_errno(error, r, "cannot convert from %s", encoding);
    if (encoding) {
        data = buffer_string(&converted);
        size = converted.size;
    }
    if (size > 0 && data[size - 1] == DOS_END_OF_FILE)
        size--;

    size_t line = 1;
    if (!append_lines(data, data + size, out, &line))
        return error_set(error, ERROR_INVALID, "line %zu has a NUL byte, so this is not plain text",
                         line);
    if (r == -EILSEQ)
        return error_set(error, ERROR_INVALID,
                         "line %zu is not valid %s: save the file again as UTF-8", line, encoding);
    return out->failed ? error_set_errno(error, ENOMEM, "cannot hold the text") : 0;
}

int textfile_read(int fd, const char *name, size_t max_size, Buffer *out, Error *error) {
    _cleanup_buffer_ Buffer bytes = {0};
    int r = fd_read_all(fd, max_size, &bytes);
    if (r == -EFBIG)
        return error_set(error, ERROR_LIMIT, "%s is larger than %s", name,
                         format_size(max_size).text);
    if (r < 0)
        return error_set_errno(error, r, "cannot read %s", name);

    r = textfile_decode(bytes.data, bytes.size, out, error);
    if (r < 0)
        error_prefix(error, "%s: ", name);
    return r;
}
