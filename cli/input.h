/* Files that the user names, where "-" is stdin. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* What to call it in a message. */
const char *input_name(const char *path);
/* Returns a descriptor of the caller's own. */
int input_open(const char *path, Error *error);
/* Appends all of it, byte for byte. */
int input_read_bytes(const char *path, size_t max_size, Buffer *out, Error *error);
/* Appends all of it as base/textfile.h decodes it. */
int input_read_text(const char *path, Buffer *out, Error *error);
