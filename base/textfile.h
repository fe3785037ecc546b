/* Text files as people save them: in any encoding that is named, with CRLF or CR between the lines,
 * without a final newline. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

typedef enum TextFlags {
    /* A file whose encoding is not named need not be valid UTF-8: it may hold file names. */
    TEXT_ANY_BYTES = 1 << 0,
    TEXT_KEEP_LINE_ENDS = 1 << 1,
} TextFlags;

/* Appends the text in UTF-8, without byte order marks, and with every line ending in \n, the last
 * one too. A byte order mark names the file's encoding; without one `encoding` does, and NULL is
 * UTF-8. What is not text in that encoding is an ERROR_INVALID that does not name the file. */
int textfile_decode(const char *data, size_t size, const char *encoding, TextFlags flags,
                    Buffer *out, Error *error);

/* The same for what is left of fd, with `name` in the messages. */
int textfile_read(int fd, const char *name, size_t max_size, const char *encoding, TextFlags flags,
                  Buffer *out, Error *error);

/* The size of the line end at p, or 0. */
size_t textfile_line_end(const char *p);
