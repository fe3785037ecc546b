#include "daemon/files/spare-logs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file-identity.h"
#include "daemon/files/data-private.h"
#include "daemon/files/file-job.h"
#include "protocol/worker.h"

/* A worker has no result, so the path of its draft is free, and is removed when it ends. */
char *spare_logs_folder(const Data *data, const Attempt *worker) {
    if (!data->is_local)
        return NULL;
    const UserFolder user_folder = data_user_folder(data, task_batch(worker->task));
    return user_folder_path(&user_folder, FILE_DRAFT, (FileKey){worker->id, worker->number});
}

static bool link_spare(const UserFolder *user_folder, const char *folder, int stream,
                       FileKey call) {
    _cleanup_free_ char *spare = xasprintf("%s/%s", folder, SPARE_LOG_NAME(stream));
    _cleanup_free_ char *log =
        user_folder_path(user_folder, stream == STDOUT_FILENO ? FILE_STDOUT : FILE_STDERR, call);
    USER_FOLDER_ENTER(user_folder);
    _cleanup_close_ int from_fd = user_folder_open_folder(user_folder, spare, O_PATH);
    _cleanup_close_ int to_fd = user_folder_open_folder(user_folder, log, O_PATH);
    struct stat of_spare, of_log;
    bool has_log = fstatat(to_fd, basename(log), &of_log, AT_SYMLINK_NOFOLLOW) == 0;
    if (has_log && of_log.st_size > 0)
        return true;
    if (fstatat(from_fd, basename(spare), &of_spare, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (of_spare.st_nlink > 1) /* if it is an earlier call's, the worker has yet to replace it */
        return has_log && is_same_file(&of_spare, &of_log);

    if (has_log) /* from a worker that gave the call back */
        (void)unlinkat(to_fd, basename(log), 0);
    return linkat(from_fd, basename(spare), to_fd, basename(log), 0) == 0;
}

bool spare_logs_link(const Data *data, const Attempt *call) {
    _cleanup_free_ char *folder = spare_logs_folder(data, call->partner);
    if (!folder)
        return true;
    const UserFolder user_folder = data_user_folder(data, task_batch(call->task));
    const FileKey key = {call->id, call->number};
    bool has_stdout = link_spare(&user_folder, folder, STDOUT_FILENO, key);
    return link_spare(&user_folder, folder, STDERR_FILENO, key) && has_stdout;
}
