#include "daemon/files/remove-tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/macro.h"

/* Each level takes a descriptor. A folder that lies deeper is moved up to the top, and is removed
 * in the next pass. */
#define DEEPEST 32

typedef struct Tree {
    int top_fd;
    bool moved_any; /* in this pass */
} Tree;

/* For Linux before 5.6, and older seccomp profiles. It cannot see a bind mount of the same disk. */
static int open_on_same_disk(int folder_fd, const char *name, int flags) {
    _cleanup_close_ int fd = openat(folder_fd, name, flags | O_NOFOLLOW);
    struct stat above, below;
    if (fd < 0 || fstat(folder_fd, &above) < 0 || fstat(fd, &below) < 0)
        return -errno;
    return above.st_dev == below.st_dev ? TAKE_FD(fd) : -EXDEV;
}

static int open_below(int folder_fd, const char *name, int flags) {
    struct open_how how = {.flags = (unsigned)(flags | O_DIRECTORY | O_CLOEXEC),
                           .resolve = RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    int fd = (int)syscall(SYS_openat2, folder_fd, name, &how, sizeof(how));
    if (fd < 0 && (errno == ENOSYS || errno == EPERM))
        return open_on_same_disk(folder_fd, name, (int)how.flags);
    return fd < 0 ? -errno : fd;
}

/* Gives the folder's owner the right to empty it. Go's module cache, for one, is read-only. */
static int open_to_empty(int folder_fd, const char *name) {
    _cleanup_close_ int fd = open_below(folder_fd, name, O_PATH);
    struct stat status;
    if (fd < 0)
        return fd;
    if (fstat(fd, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU) {
        char path[32];
        snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
        (void)chmod(path, S_IRWXU);
    }
    return open_below(fd, ".", O_RDONLY);
}

static void move_to_top(Tree *tree, int folder_fd, const struct dirent *entry) {
    char name[32];
    snprintf(name, sizeof(name), ".deep-%jx", (uintmax_t)entry->d_ino);
    tree->moved_any |= renameat(folder_fd, entry->d_name, tree->top_fd, name) == 0;
}

/* Takes the descriptor. NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it */
static void empty_folder(Tree *tree, int fd, unsigned depth) {
    DIR *folder = fdopendir(fd);
    if (!folder) {
        safe_close(fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (streq(name, ".") || streq(name, "..") || unlinkat(fd, name, 0) == 0 || errno != EISDIR)
            continue;
        int child_fd = open_to_empty(fd, name);
        if (child_fd >= 0 && depth < DEEPEST)
            empty_folder(tree, child_fd, depth + 1);
        else if (child_fd >= 0) {
            close(child_fd);
            move_to_top(tree, fd, entry);
        }
        (void)unlinkat(fd, name, AT_REMOVEDIR);
    }
    closedir(folder);
}

int remove_tree_at(int folder_fd, const char *name) {
    if (unlinkat(folder_fd, name, 0) == 0)
        return 0;
    if (errno != EISDIR)
        return -errno;

    /* Only a process that is still making folders could keep this from ending, and each pass takes
     * it DEEPEST levels further. */
    for (unsigned pass = 0; pass < 100000; pass++) {
        Tree tree = {.top_fd = open_to_empty(folder_fd, name)};
        if (tree.top_fd < 0)
            return tree.top_fd;
        empty_folder(&tree, tree.top_fd, 0);
        if (unlinkat(folder_fd, name, AT_REMOVEDIR) == 0)
            return 0;
        if (!tree.moved_any)
            return -errno;
    }
    return -ENOTEMPTY;
}
