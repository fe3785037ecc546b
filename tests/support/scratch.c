#include "tests/support/scratch.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/file.h"

int scratch_setup(void **state) {
    *state = xasprintf("%s/cgsched-test.XXXXXX", getenv("TMPDIR") ?: "/tmp");
    return mkdtemp(*state) ? 0 : -1;
}

static int remove_entry(const char *path, _unused_ const struct stat *status, _unused_ int type,
                        _unused_ struct FTW *walk) {
    return remove(path);
}

int scratch_teardown(void **state) {
    _cleanup_free_ char *folder = *state;
    return nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

char *scratch_write(const char *folder, const char *name, const char *text) {
    char *path = xasprintf("%s/%s", folder, name);
    _cleanup_free_ char *parent = xasprintf("%.*s", (int)(strrchr(path, '/') - path), path);
    int r = make_folders(parent, 0755);
    assert(r == 0);
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    r = fd_write_all(fd, text, strlen(text));
    assert(r == 0);
    return path;
}
