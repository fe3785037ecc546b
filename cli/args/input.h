/* Files that the user names, where "-" is stdin. */
#pragma once

#include "base/buffer.h"
#include "base/textfile.h"
#include "cli/args/command.h"

/* The flag of every command that reads text files. */
#define ENCODING_FLAG                                                                              \
    VALUED("encoding", 0, "NAME", KIND_TEXT,                                                       \
           "of files without a byte order mark, such as windows-1252 (default: UTF-8)",            \
           .local = true)

typedef struct InputFile {
    const char *path;
    const char *encoding; /* from --encoding; or NULL */
} InputFile;

/* The name of the file for a message: its path, or "stdin". */
const char *input_name(const char *path);
/* Returns a new descriptor, also for stdin. The caller closes it. */
int input_open(const char *path, Error *error);
/* Appends the whole file, byte for byte. */
int input_read_bytes(const char *path, size_t max_size, Buffer *out, Error *error);
/* Appends the whole file, decoded as base/textfile.h describes. */
int input_read_text(InputFile file, size_t max_size, TextFlags flags, Buffer *out, Error *error);
