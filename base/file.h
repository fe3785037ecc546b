/* Whole-file reads and writes, and folders. Each returns 0 or a negative errno. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* Appends what is left of fd. -EFBIG past `max_size`. */
int fd_read_all(int fd, size_t max_size, Buffer *out);
int fd_write_all(int fd, const void *data, size_t size);
int file_read_at(int dir_fd, const char *path, size_t max_size, Buffer *out);
/* Makes or empties the file first. It is not synced. */
int file_write(const char *path, mode_t mode, const void *data, size_t size);
/* Makes a folder and any that are missing above it. */
int make_folders(const char *path, mode_t mode);
/* Makes the folders that are missing above a file. It makes only system calls. */
int make_folders_above(const char *path, mode_t mode);
/* Returns a sealed memory file that holds the bytes, positioned at its start. */
int memory_file(const char *name, const void *data, size_t size);
