/* Tells whether a file is still the one that was seen earlier. */
#pragma once

#include <sys/stat.h>

#include "base/macro.h"

static inline bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static inline bool file_looks_unchanged(const struct stat *before, const struct stat *after) {
    return before->st_size == after->st_size && before->st_mtim.tv_sec == after->st_mtim.tv_sec &&
           before->st_mtim.tv_nsec == after->st_mtim.tv_nsec;
}

/* Returns false only if the path is known to lead to no file, or to another than `known`. Any other
 * failure of stat() gives true. `ret`, which may be NULL, gets the file's present status, or
 * `known` if stat() failed. */
static inline bool path_leads_to(const char *path, const struct stat *known, struct stat *ret) {
    struct stat found;
    int r = stat(path, &found);
    if (ret)
        *ret = r < 0 ? *known : found;
    return r < 0 ? errno != ENOENT && errno != ENOTDIR : is_same_file(known, &found);
}
