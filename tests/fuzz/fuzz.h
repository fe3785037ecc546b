/* What the fuzz targets share. Each NAME.c is a libFuzzer program, and seeds/NAME its first inputs.
 * Besides crashes, a target asserts what must hold of any input that its parser accepts. */
#pragma once

#include "base/alloc.h"
#include "base/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Up to the first NUL, with not a byte to spare after it. The caller frees it. */
static inline char *fuzz_string(const uint8_t *data, size_t size) {
    return xasprintf("%.*s", (int)size, size > 0 ? (const char *)data : "");
}

typedef struct FuzzFile {
    int fd;
    char *path;
} FuzzFile;

static inline FuzzFile fuzz_file(const uint8_t *data, size_t size) {
    int fd = memory_file("fuzz", data, size);
    assert(fd >= 0);
    return (FuzzFile){fd, xasprintf("/proc/self/fd/%d", fd)};
}

static inline void fuzz_file_close(FuzzFile *file) {
    close(file->fd);
    free(file->path);
}

#define _cleanup_file_ _cleanup_(fuzz_file_close)
