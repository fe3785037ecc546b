#include "cli/input.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/textfile.h"
#include "base/units.h"

const char *input_name(const char *path) {
    return streq(path, "-") ? "stdin" : path;
}

int input_open(const char *path, Error *error) {
    int fd = streq(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
                              : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? error_set_errno(error, errno, "cannot open %s", input_name(path)) : fd;
}

int input_read_bytes(const char *path, size_t max_size, Buffer *out, Error *error) {
    _cleanup_close_ int fd = input_open(path, error);
    if (fd < 0)
        return fd;
    int r = fd_read_all(fd, max_size, out);
    if (r == -EFBIG)
        return error_set(error, ERROR_LIMIT, "%s is too large: the limit is %s", input_name(path),
                         format_size(max_size).text);
    return r < 0 ? error_set_errno(error, r, "cannot read %s", input_name(path)) : 0;
}

int input_read_text(const char *path, Buffer *out, Error *error) {
    _cleanup_close_ int fd = input_open(path, error);
    return fd < 0 ? fd : textfile_read(fd, input_name(path), LIMIT_ROWS_BYTES, out, error);
}
