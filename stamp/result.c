#include "stamp/result.h"

#include <fcntl.h>
#include <sys/sendfile.h>

#include "base/error.h"
#include "base/file.h"
#include "stamp/digest.h"

#define LARGEST_KEPT ((size_t)64 * 1024)
#define COPY_PIECE ((size_t)1 << 30)

static void add_reference(Dict *stamp, const char *key, const char *path, const char *digest) {
    _cleanup_dict_ Dict reference = {0};
    dict_add_string(&reference, "path", path);
    dict_add_string(&reference, "digest", digest);
    dict_remove(stamp, key);
    dict_add_dict(stamp, key, &reference);
}

int result_remember(Dict *stamp, const char *key, const char *path) {
    _cleanup_buffer_ Buffer bytes = {0};
    int r = file_read_at(AT_FDCWD, path, LARGEST_KEPT, &bytes);
    if (r >= 0)
        dict_add_bytes(stamp, key, buffer_string(&bytes), bytes.size);
    if (r != -EFBIG)
        return r;

    Digest digest;
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    r = fd < 0 ? negative_errno(errno) : digest_of_fd(fd, &digest, &(uint64_t){0});
    if (r < 0)
        return r;
    add_reference(stamp, key, path, digest_text(digest).text);
    return 0;
}

static int copy_checked(const char *from, const char *to, const char *expected) {
    _cleanup_close_ int from_fd = open(from, O_RDONLY | O_CLOEXEC);
    if (from_fd < 0)
        return errno == ENOENT ? -ENODATA : -errno;
    _cleanup_close_ int to_fd = open(to, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (to_fd < 0)
        return -errno;

    ssize_t n;
    while ((n = sendfile(to_fd, from_fd, NULL, COPY_PIECE)) > 0) {
    }
    Digest digest;
    int r = n < 0 || lseek(to_fd, 0, SEEK_SET) < 0 ? negative_errno(errno)
                                                   : digest_of_fd(to_fd, &digest, &(uint64_t){0});
    return r < 0 || streq_or_null(digest_text(digest).text, expected) ? r : -ENODATA;
}

int result_restore(const Dict *stamp, const char *key, const char *path) {
    const Dict reference = dict_get_dict(stamp, key);
    DictEntry bytes;
    if (dict_has(&reference, "path"))
        return copy_checked(dict_get_string(&reference, "path"), path,
                            dict_get_string(&reference, "digest"));
    return dict_find(stamp, key, &bytes) ? file_write(path, 0600, bytes.value, bytes.size) : 0;
}

bool result_moved(Dict *stamp, const char *key, const char *path) {
    const Dict reference = dict_get_dict(stamp, key);
    if (!dict_has(&reference, "path"))
        return false;
    add_reference(stamp, key, path, dict_get_string(&reference, "digest"));
    return true;
}
