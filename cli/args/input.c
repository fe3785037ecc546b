#include "cli/args/input.h"

#include <fcntl.h>

#include "base/file.h"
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

int input_read_text(InputFile file, size_t max_size, TextFlags flags, Buffer *out, Error *error) {
    /* To iconv, an empty name is the locale's encoding. */
    if (file.encoding && !*file.encoding)
        return error_set(error, ERROR_INVALID, "--encoding: the name is empty");
    _cleanup_close_ int fd = input_open(file.path, error);
    if (fd < 0)
        return fd;

    int r = textfile_read(fd, input_name(file.path), max_size, file.encoding, flags, out, error);
    if (r < 0 && error->kind == ERROR_INVALID)
        error_format(error, ERROR_INVALID, 0,
                     "%s, or name its encoding with --encoding NAME\n"
                     "Excel's plain CSV is windows-1252 in Western Europe and the Americas",
                     error->message);
    return r;
}
