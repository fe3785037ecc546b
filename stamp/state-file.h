/* The files in a user's folder of stamps. Each holds one dictionary behind its digest, so a file
 * that a crash has torn reads as an empty dictionary, and costs only a rerun or a rehash. */
#pragma once

#include "protocol/dict.h"

/* Opens the file for this key, made if need be, and waits for its lock. `kind` names a subfolder.
 * Returns the descriptor. */
int state_file_open(const char *folder, const char *kind, const void *key, size_t key_size);
int state_file_read(int fd, Dict *ret);
int state_file_write(int fd, const Dict *contents);
