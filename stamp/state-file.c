#include "stamp/state-file.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/alloc.h"
#include "base/file.h"
#include "stamp/digest.h"

#define LARGEST_FILE ((size_t)128 << 20)

int state_file_open(const char *folder, const char *kind, const void *key, size_t key_size) {
    DigestText name = digest_text(digest_of(key, key_size));
    _cleanup_free_ char *path = xasprintf("%s/%s/%.2s/%s", folder, kind, name.text, name.text + 2);
    int r = make_folders_above(path, 0700);
    if (r < 0)
        return r;
    _cleanup_close_ int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 || flock(fd, LOCK_EX) < 0 ? -errno : TAKE_FD(fd);
}

int state_file_read(int fd, Dict *ret) {
    _cleanup_buffer_ Buffer bytes = {0};
    int r = fd_read_all(fd, LARGEST_FILE, &bytes);
    if (r < 0 || bytes.size < sizeof(Digest))
        return r;

    Dict view;
    const char *body = bytes.data + sizeof(Digest);
    size_t size = bytes.size - sizeof(Digest);
    const Digest digest = digest_of(body, size);
    if (memcmp(&digest, bytes.data, sizeof(digest)) == 0 && dict_view(body, size, &view) >= 0)
        dict_assign(ret, &view);
    return dict_status(ret);
}

int state_file_write(int fd, const Dict *contents) {
    const Buffer *bytes = &contents->bytes;
    const Digest digest = digest_of_buffer(bytes);
    if (lseek(fd, 0, SEEK_SET) < 0 || ftruncate(fd, (off_t)(sizeof(digest) + bytes->size)) < 0)
        return -errno;
    return fd_write_all(fd, &digest, sizeof(digest)) ?: fd_write_all(fd, bytes->data, bytes->size);
}
