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

/* What to call it in a message. */
const char *input_name(const char *path);
/* Returns a descriptor of the caller's own. */
int input_open(const char *path, Error *error);
/* Appends all of it, byte for byte. */
int input_read_bytes(const char *path, size_t max_size, Buffer *out, Error *error);
/* Appends all of it as base/textfile.h decodes it. */
int input_read_text(InputFile file, size_t max_size, TextFlags flags, Buffer *out, Error *error);
