#include "daemon/files/output-check.h"

#include <fcntl.h>
#include <sys/stat.h>

/* A write that meets a full disk fills the file's last block first. */
#define BLOCK_SIZE 4096

static int open_work_folder(const UserFolder *user_folder, FileKey key) {
    _cleanup_free_ char *draft = user_folder_path(user_folder, FILE_DRAFT, key);
    USER_FOLDER_ENTER(user_folder);
    return user_folder_open_folder(user_folder, draft, O_PATH);
}

/* Whether it is the folder that the task was told to write its result to. */
static bool is_original(int folder_fd, const OutputCheck *check) {
    struct statx status;
    if (folder_fd < 0 || check->has_moved)
        return false;
    if (check->started_at == 0 || statx(folder_fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) < 0 ||
        !(status.stx_mask & STATX_BTIME))
        return true;
    usec_t born = (usec_t)status.stx_btime.tv_sec * USEC_PER_SEC + status.stx_btime.tv_nsec / 1000;
    /* A time in the future only shows that the clock was set back. */
    return born <= check->started_at || born > clock_now(CLOCK_REALTIME);
}

bool output_is_plainly_fine(const UserFolder *user_folder, FileKey key, const OutputCheck *check) {
    _cleanup_free_ char *draft = user_folder_path(user_folder, FILE_DRAFT, key);
    _cleanup_close_ int draft_fd = user_folder_find(user_folder, draft);
    if (draft_fd != -ENOENT)
        return false;
    _cleanup_close_ int folder_fd = open_work_folder(user_folder, key);
    return is_original(folder_fd, check) &&
           disk_count_room(folder_fd, user_folder->uid, check->margin) == DISK_FINE;
}

static DiskFault probe(const UserFolder *user_folder, int folder_fd, const OutputCheck *check) {
    USER_FOLDER_ENTER(user_folder);
    return folder_fd < 0 ? DISK_FINE : disk_probe(folder_fd, user_folder->uid, check->margin);
}

static bool log_looks_cut(const UserFolder *user_folder, FileKind kind, FileKey key) {
    _cleanup_free_ char *path = user_folder_path(user_folder, kind, key);
    _cleanup_close_ int fd = user_folder_find(user_folder, path);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_size > 0 &&
           status.st_size % BLOCK_SIZE == 0;
}

/* The disk had a fault when the task ended. Fails if the task wrote a result, as nothing shows
 * whether that is complete, or if a log looks truncated. */
static int check_after_fault(const UserFolder *user_folder, FileKey key, DiskFault fault,
                             Error *error) {
    _cleanup_free_ char *draft = user_folder_path(user_folder, FILE_DRAFT, key);
    _cleanup_close_ int fd = user_folder_find(user_folder, draft);
    if (fd < 0 && !log_looks_cut(user_folder, FILE_STDOUT, key) &&
        !log_looks_cut(user_folder, FILE_STDERR, key))
        return 0;
    return error_set(error, ERROR_FAILED,
                     "it exited with code 0, but its %s may be cut short: the disk of %s %s",
                     fd >= 0 ? "result" : "log", user_folder->root, disk_fault_text(fault));
}

int output_seal(const UserFolder *user_folder, Sealed *sealed, const OutputCheck *check,
                usec_t resume_since, Interrupt interrupt, Error *error) {
    _cleanup_close_ int folder_fd = open_work_folder(user_folder, sealed->key);
    if (folder_fd < 0 && folder_fd != -ENOENT)
        return error_set_errno(error, folder_fd, "cannot store its result in %s",
                               user_folder->root);

    /* A lack of inodes keeps files from being made, but cuts none short. */
    DiskFault fault = probe(user_folder, folder_fd, check);
    int r = fault == DISK_FINE || fault == DISK_NO_INODES
                ? 0
                : check_after_fault(user_folder, sealed->key, fault, error);
    if (r < 0 || (r = seal_draft(user_folder, sealed, resume_since, interrupt, error)) != 0)
        return r;

    if (!is_original(folder_fd, check))
        return error_set(error, ERROR_FAILED,
                         "it exited with code 0, but any result that it wrote is lost: the data "
                         "folder %s was removed or moved while it ran",
                         user_folder->root);
    if (fault != DISK_FINE)
        error_format(error, ERROR_NO_SPACE, 0,
                     "it exited with code 0, but some output may be missing: the disk of %s %s",
                     user_folder->root, disk_fault_text(fault));
    return 0;
}
