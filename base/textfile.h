/* Text files as people save them: with a byte order mark, in UTF-16, with CRLF or CR between the
 * lines, without a final newline. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends the text without a mark, and with every line ending in \n, the last one too. UTF-16 and
 * UTF-32 become UTF-8. Other bytes stay as they are, valid UTF-8 or not: they may be file names.
 * What is no text (a NUL, a spreadsheet) is an ERROR_INVALID that does not name the file. */
int textfile_decode(const char *data, size_t size, Buffer *out, Error *error);

/* The same for what is left of fd, with `name` in the messages. */
int textfile_read(int fd, const char *name, size_t max_size, Buffer *out, Error *error);
