#include "base/textfile.h"

#include <iconv.h>

#include "base/file.h"
#include "base/units.h"

#define UTF8_MARK "\xef\xbb\xbf"
#define DOS_END_OF_FILE '\x1a'

#define BEGINS_WITH(data, size, literal)                                                           \
    ((size) >= sizeof(literal) - 1 && memcmp((data), (literal), sizeof(literal) - 1) == 0)

/* The encoding that a byte order mark names. UTF-32 is tested first, as its little-endian mark
 * begins with UTF-16's. iconv reads the byte order from the mark itself. */
static const char *marked_encoding(const char *data, size_t size, const char *otherwise) {
    if (BEGINS_WITH(data, size, "\xff\xfe\0\0") || BEGINS_WITH(data, size, "\0\0\xfe\xff"))
        return "UTF-32";
    if (BEGINS_WITH(data, size, "\xff\xfe") || BEGINS_WITH(data, size, "\xfe\xff"))
        return "UTF-16";
    return BEGINS_WITH(data, size, UTF8_MARK) ? NULL : otherwise;
}

/* Stops at the first character that is not valid, with -EILSEQ. */
static int convert(const char *encoding, const char *data, size_t size, Buffer *out) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return -errno;

    int r = 0;
    char *in = (char *)data;
    /* The last pass has no input, and flushes what the converter has held back. */
    for (bool is_last = false; !is_last && r == 0;) {
        char chunk[65536], *end = chunk;
        size_t room = sizeof(chunk);
        is_last = size == 0;
        if (iconv(converter, is_last ? NULL : &in, &size, &end, &room) == (size_t)-1 &&
            errno != E2BIG)
            r = -EILSEQ;
        buffer_append(out, chunk, (size_t)(end - chunk));
    }
    iconv_close(converter);
    return out->failed ? -ENOMEM : r;
}

size_t textfile_line_end(const char *p) {
    if (*p != '\r')
        return *p == '\n';
    /* CR CR LF is a CRLF that went through a text mode twice. */
    return p[1] == '\n' ? 2 : p[1] == '\r' && p[2] == '\n' ? 3 : 1;
}

/* Returns the number of the line in which the text ends. */
static size_t append_lines(const char *p, TextFlags flags, Buffer *out) {
    size_t line = 1;
    while (*p) {
        /* Any line can have a mark, once files have been joined by cat. */
        if (startswith(p, UTF8_MARK)) {
            p += strlen(UTF8_MARK);
            continue;
        }
        size_t size = strcspn(p, "\r\n"), end = textfile_line_end(p + size);
        bool keeps_end = end > 0 && (flags & TEXT_KEEP_LINE_ENDS);
        buffer_append(out, p, size + (keeps_end ? end : 0));
        if (!keeps_end)
            buffer_putc(out, '\n');
        p += size + end;
        line += end > 0;
    }
    return line;
}

int textfile_decode(const char *data, size_t size, const char *encoding, TextFlags flags,
                    Buffer *out, Error *error) {
    _cleanup_buffer_ Buffer text = {0};
    encoding = marked_encoding(data, size, encoding);
    int r = 0;
    if (encoding || !(flags & TEXT_ANY_BYTES))
        r = convert(encoding ?: "UTF-8", data, size, &text);
    else
        buffer_append(&text, data, size);
    if (r == -EINVAL)
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "the encoding '%s' is not known: 'iconv -l' lists those that are",
                         encoding);
    if (r < 0 && r != -EILSEQ)
        return error_set_errno(error, r, "cannot convert from %s", encoding ?: "UTF-8");

    if (text.size > 0 && text.data[text.size - 1] == DOS_END_OF_FILE)
        buffer_truncate(&text, text.size - 1);
    size_t line = append_lines(buffer_string(&text), flags, out);
    if (text.failed || out->failed)
        return error_set_errno(error, ENOMEM, "cannot hold the text");
    if (r == -EILSEQ || strlen(buffer_string(&text)) < text.size)
        return error_set(error, ERROR_INVALID,
                         "line %zu is not text in the encoding %s\n"
                         "save the file as plain text or CSV in UTF-8",
                         line, encoding ?: "UTF-8");
    return 0;
}

int textfile_read(int fd, const char *name, size_t max_size, const char *encoding, TextFlags flags,
                  Buffer *out, Error *error) {
    _cleanup_buffer_ Buffer bytes = {0};
    int r = fd_read_all(fd, max_size, &bytes);
    if (r == -EFBIG)
        return error_set(error, ERROR_LIMIT, "%s is too large: the limit is %s", name,
                         format_size(max_size).text);
    if (r < 0)
        return error_set_errno(error, r, "cannot read %s", name);

    r = textfile_decode(buffer_string(&bytes), bytes.size, encoding, flags, out, error);
    if (r < 0)
        error_prefix(error, "%s: ", name);
    return r;
}
