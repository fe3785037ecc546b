#include "daemon/files/sealed.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/crash.h"
#include "base/file-identity.h"
#include "base/file.h"
#include "daemon/files/data.h"

#define PIECE ((size_t)256 * 1024)
#define COPY_PIECE ((size_t)16 << 20)
#define SEALED_MODE 0400

uint64_t data_checksum(const void *bytes, size_t size) {
    return XXH3_64bits(bytes, size);
}

static uint64_t stamp_of(const struct stat *status) {
    const int64_t facts[] = {(int64_t)status->st_ino, status->st_size,
                             status->st_mtim.tv_sec,  status->st_mtim.tv_nsec,
                             status->st_ctim.tv_sec,  status->st_ctim.tv_nsec};
    return data_checksum(facts, sizeof(facts));
}

static bool is_interrupted(Interrupt interrupt) {
    return interrupt && atomic_load(interrupt);
}

DEFINE_CLEANUP(XXH3_state_t *, XXH3_freeState)

static int measure(int fd, Interrupt interrupt, uint64_t *ret_size, uint64_t *ret_checksum) {
    _cleanup_(XXH3_freeStatep) XXH3_state_t *state = XXH3_createState();
    _cleanup_free_ char *piece = malloc(PIECE);
    if (!state || !piece)
        return -ENOMEM;
    XXH3_64bits_reset(state);

    *ret_size = 0;
    for (ssize_t n; (n = pread(fd, piece, PIECE, (off_t)*ret_size)) != 0; *ret_size += (size_t)n) {
        if (n < 0 || is_interrupted(interrupt))
            return n < 0 ? -errno : -ECANCELED;
        XXH3_64bits_update(state, piece, (size_t)n);
    }
    *ret_checksum = XXH3_64bits_digest(state);
    return 0;
}

static int copy_by_hand(int from, int to, off_t at, off_t end, Interrupt interrupt) {
    _cleanup_free_ char *piece = malloc(PIECE);
    if (!piece)
        return -ENOMEM;
    for (ssize_t n; (n = pread(from, piece, PIECE, at)) != 0; at += n) {
        int r = n < 0 ? -errno : n > end - at ? -ESPIPE : fd_write_all(to, piece, (size_t)n);
        if (r < 0 || is_interrupted(interrupt))
            return r < 0 ? r : -ECANCELED;
    }
    return 0;
}

/* Leaves the file offset of `from` alone, as a client shares it. -ESPIPE if there is more to read
 * than `size`. */
static int copy_contents(int from, int to, off_t size, Interrupt interrupt) {
    if (ioctl(to, FICLONE, from) == 0)
        return 0;
    off_t at = 0;
    while (at < size &&
           copy_file_range(from, &at, to, NULL, MIN(COPY_PIECE, (size_t)(size - at)), 0) > 0)
        if (is_interrupted(interrupt))
            return -ECANCELED;
    /* Copy any rest with read and write. If a real error stopped the loop above, it recurs
     * there. */
    return copy_by_hand(from, to, at, size, interrupt);
}

/* -ETXTBSY if the file was written meanwhile, as the copy may then mix old and new contents.
 * -E2BIG if it has more than `most` bytes. */
static int copy(int from, int to, uint64_t most, Interrupt interrupt) {
    struct stat before, after;
    if (fstat(from, &before) < 0)
        return -errno;
    if ((uint64_t)before.st_size > most)
        return -E2BIG;
    int r = copy_contents(from, to, before.st_size, interrupt);
    if ((r < 0 && r != -ESPIPE) || fstat(from, &after) < 0)
        return r < 0 ? r : -errno;
    return file_looks_unchanged(&before, &after) ? r : -ETXTBSY;
}

static int create(const UserFolder *user_folder, const char *path) {
    (void)user_folder_remove(user_folder, path);
    return user_folder_open(user_folder, path, O_RDWR | O_CREAT | O_EXCL);
}

/* Makes the file read-only. File times are coarse, so its mtime is set back by a
 * second: then even an immediate write changes it. */
static int freeze(int fd) {
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT},
                                {.tv_sec = (time_t)(clock_now(CLOCK_REALTIME) / USEC_PER_SEC) - 1}};
    return fchmod(fd, SEALED_MODE) < 0 || futimens(fd, times) < 0 ? -errno : 0;
}

/* Seals the open file that is at `from`, which may be its final place already. */
static int seal(const UserFolder *user_folder, int fd, const char *from, Sealed *sealed,
                Interrupt interrupt) {
    _cleanup_free_ char *path = user_folder_path(user_folder, FILE_RESULT, sealed->key);
    crash_point("runner-before-seal");
    int r = measure(fd, interrupt, &sealed->size, &sealed->checksum);
    if (r < 0 || (r = freeze(fd)) < 0)
        return r;
    if (!sealed->no_sync && fsync(fd) < 0)
        return -errno;
    crash_point("runner-before-rename");

    /* Both are opened first, so that taking the rename back needs no descriptor. */
    _cleanup_close_ int from_fd = user_folder_open_folder(user_folder, from, O_PATH);
    _cleanup_close_ int to_fd =
        from_fd < 0 ? from_fd : user_folder_open_folder(user_folder, path, O_RDONLY);
    if (to_fd < 0)
        return to_fd;
    if (renameat(from_fd, basename(from), to_fd, basename(path)) < 0)
        return -errno;

    struct stat status;
    if ((!sealed->no_sync && fsync(to_fd) < 0) || fstat(fd, &status) < 0) {
        r = -errno;
        renameat(to_fd, basename(path), from_fd, basename(from));
        return r;
    }
    sealed->stamp = stamp_of(&status);
    crash_point("runner-after-seal");
    return 0;
}

/* Seals a new file, with the contents of `from_fd` or else `bytes`. */
static int seal_new(const UserFolder *user_folder, Sealed *sealed, int from_fd, const Buffer *bytes,
                    Interrupt interrupt) {
    _cleanup_free_ char *draft = user_folder_path(user_folder, FILE_DRAFT, sealed->key);
    _cleanup_free_ char *path = xasprintf("%s.new", draft);
    _cleanup_close_ int fd = create(user_folder, path);
    if (fd < 0)
        return fd;
    int r = bytes ? fd_write_all(fd, bytes->data, bytes->size)
                  : copy(from_fd, fd, sealed->most_copied, interrupt);
    if (r < 0 || (r = seal(user_folder, fd, path, sealed, interrupt)) < 0)
        (void)user_folder_remove(user_folder, path);
    return r;
}

static int make_folders_for(const UserFolder *user_folder, const Sealed *sealed) {
    int r = user_folder_make_folders(user_folder, FILE_DRAFT, sealed->key.id);
    return r < 0 ? r : user_folder_make_folders(user_folder, FILE_RESULT, sealed->key.id);
}

static int seal_error(const UserFolder *user_folder, int r, Error *error) {
    if (r == -ETXTBSY)
        return error_set(error, ERROR_CONFLICT,
                         "the file changed while it was being copied: wait until it is complete");
    if (r == -ESPIPE)
        return error_set(error, ERROR_INVALID,
                         "the file has more in it than its size says, as those in /proc do: put a "
                         "copy of it");
    if (r == -E2BIG)
        return error_set(error, ERROR_LIMIT,
                         "its result is a hard link or another user's file, and a copy would pass "
                         "its owner's disk quota");
    return r < 0 ? error_set_errno(error, r, "cannot store its result in %s", user_folder->root)
                 : 0;
}

char *draft_set_aside(const UserFolder *user_folder, FileKey key) {
    _cleanup_free_ char *draft = user_folder_path(user_folder, FILE_DRAFT, key);
    _cleanup_free_ char *aside = user_folder_path(user_folder, FILE_REJECTED, key);
    USER_FOLDER_ENTER(user_folder);
    return user_folder_rename(user_folder, draft, aside) < 0 ? NULL : TAKE_PTR(aside);
}

static int reject(mode_t mode, Error *error) {
    const char *what = S_ISDIR(mode)    ? "a folder (pack it with tar)"
                       : S_ISLNK(mode)  ? "a symbolic link (copy the file instead)"
                       : S_ISFIFO(mode) ? "a FIFO"
                                        : "a socket or a device";
    return error_set(error, ERROR_INVALID, "$CGSCHED_RESULT must be a regular file, but is %s",
                     what);
}

static int seal_found(const UserFolder *user_folder, Sealed *sealed, const char *path, int path_fd,
                      Interrupt interrupt, Error *error) {
    struct stat status;
    if (path_fd < 0 || fstat(path_fd, &status) < 0)
        return seal_error(user_folder, path_fd < 0 ? path_fd : -errno, error);
    if (!S_ISREG(status.st_mode))
        return reject(status.st_mode, error);

    /* A file that has another name, or another owner, could still change. */
    bool is_ours = status.st_nlink == 1 && status.st_uid == user_folder->uid;
    if (is_ours && !(status.st_mode & S_IRUSR)) {
        _cleanup_free_ char *link = xasprintf("/proc/self/fd/%d", path_fd);
        (void)chmod(link, SEALED_MODE);
    }
    _cleanup_close_ int fd = user_folder_open(user_folder, path, O_RDONLY);
    int r = fd < 0    ? fd
            : is_ours ? seal(user_folder, fd, path, sealed, interrupt)
                      : seal_new(user_folder, sealed, fd, NULL, interrupt);
    if (r >= 0 && !is_ours)
        (void)user_folder_remove(user_folder, path);
    return r < 0 ? seal_error(user_folder, r, error) : 1;
}

/* Whether the file was sealed before `time`. A store that was restored from a backup gives out ids
 * again, whose old results may still be there. freeze() has set the mtime back by a second. */
static bool was_sealed_before(int path_fd, usec_t time) {
    struct stat status;
    return fstat(path_fd, &status) == 0 &&
           status.st_mtim.tv_sec + 1 < (time_t)(time / USEC_PER_SEC);
}

int seal_draft(const UserFolder *user_folder, Sealed *sealed, usec_t resume_since,
               Interrupt interrupt, Error *error) {
    for (FileKind kind = FILE_DRAFT;; kind = FILE_RESULT) {
        _cleanup_free_ char *path = user_folder_path(user_folder, kind, sealed->key);
        _cleanup_close_ int fd = user_folder_find(user_folder, path);
        if (fd == -ENOENT && resume_since > 0 && kind == FILE_DRAFT)
            continue;
        if (fd == -ENOENT || (kind == FILE_RESULT && was_sealed_before(fd, resume_since)))
            return 0;

        int r = user_folder_make_folders(user_folder, FILE_RESULT, sealed->key.id);
        if (r < 0)
            return seal_error(user_folder, r, error);
        USER_FOLDER_ENTER(user_folder);
        return seal_found(user_folder, sealed, path, fd, interrupt, error);
    }
}

/* Returns 0 if the file must be copied after all: only one that was opened with O_TMPFILE on the
 * same file system can be given a name. */
static int seal_unnamed(const UserFolder *user_folder, Sealed *sealed, int fd,
                        Interrupt interrupt) {
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_nlink > 0 || status.st_uid != user_folder->uid ||
        (uint64_t)status.st_size > sealed->most_copied)
        return 0;
    _cleanup_free_ char *draft = user_folder_path(user_folder, FILE_DRAFT, sealed->key);
    _cleanup_free_ char *path = xasprintf("%s.new", draft);
    _cleanup_free_ char *source = xasprintf("/proc/self/fd/%d", fd);
    _cleanup_close_ int folder_fd = user_folder_open_folder(user_folder, path, O_PATH);
    if (linkat(AT_FDCWD, source, folder_fd, basename(path), AT_SYMLINK_FOLLOW) < 0)
        return 0;
    int r = seal(user_folder, fd, path, sealed, interrupt);
    if (r < 0)
        (void)user_folder_remove(user_folder, path);
    return r < 0 ? r : 1;
}

int seal_copy(const UserFolder *user_folder, Sealed *sealed, int from_fd, Interrupt interrupt,
              Error *error) {
    int r = make_folders_for(user_folder, sealed);
    USER_FOLDER_ENTER(user_folder);
    if (r >= 0 &&
        (!sealed->may_move || (r = seal_unnamed(user_folder, sealed, from_fd, interrupt)) == 0))
        r = seal_new(user_folder, sealed, from_fd, NULL, interrupt);
    /* It has grown since room was reserved for it. */
    return seal_error(user_folder, r == -E2BIG ? -ETXTBSY : r, error);
}

int seal_bytes(const UserFolder *user_folder, Sealed *sealed, const Buffer *bytes, Error *error) {
    int r = make_folders_for(user_folder, sealed);
    USER_FOLDER_ENTER(user_folder);
    return seal_error(user_folder, r < 0 ? r : seal_new(user_folder, sealed, -1, bytes, NULL),
                      error);
}

static int open_checked(const UserFolder *user_folder, const char *path, Sealed *sealed,
                        Interrupt interrupt) {
    USER_FOLDER_ENTER(user_folder);
    _cleanup_close_ int fd = user_folder_open(user_folder, path, O_RDONLY);
    if (fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP || fd == -ENXIO)
        return -ENODATA;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? fd : -errno;
    if (!S_ISREG(status.st_mode) || (uint64_t)status.st_size != sealed->size)
        return -ENODATA;
    if (stamp_of(&status) == sealed->stamp)
        return TAKE_FD(fd);

    uint64_t size = 0, checksum = 0;
    int r = measure(fd, interrupt, &size, &checksum);
    if (r < 0 || size != sealed->size || checksum != sealed->checksum)
        return r < 0 ? r : -ENODATA;
    sealed->stamp = stamp_of(&status);
    return TAKE_FD(fd);
}

int sealed_open(const UserFolder *user_folder, Sealed *sealed, Interrupt interrupt) {
    _cleanup_free_ char *path = user_folder_path(user_folder, FILE_RESULT, sealed->key);
    return open_checked(user_folder, path, sealed, interrupt);
}

/* The file is renamed into place, as other threads may be writing it too, and tasks reading it. */
int sealed_write_out(const UserFolder *user_folder, const char *path, const Buffer *bytes) {
    Sealed wanted = {.size = bytes->size, .checksum = data_checksum(bytes->data, bytes->size)};
    _cleanup_close_ int fd = open_checked(user_folder, path, &wanted, NULL);
    if (fd >= 0)
        return 0;

    USER_FOLDER_ENTER(user_folder);
    _cleanup_free_ char *temporary = xasprintf("%s.%d", path, gettid());
    fd = create(user_folder, temporary);
    int r = fd < 0 ? fd : fd_write_all(fd, bytes->data, bytes->size);
    if (r >= 0)
        r = fchmod(fd, SEALED_MODE) < 0 ? -errno : user_folder_rename(user_folder, temporary, path);
    if (r < 0)
        (void)user_folder_remove(user_folder, temporary);
    return r;
}
