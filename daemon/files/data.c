#include "daemon/files/data.h"

#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "daemon/files/data-private.h"

#define BULK_THREADS 16 /* they mostly wait for syncs, which the file system merges */
#define QUICK_THREADS 4
#define COUNTER_THREADS 4
#define FDS_PER_BULK_THREAD 32 /* so that sealing cannot use up a low descriptor limit */
#define ZFS_SUPER_MAGIC 0x2fc12fc1

static bool is_local(const char *folder) {
    static const uint32_t types[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC, TMPFS_MAGIC,
                                     ZFS_SUPER_MAGIC};
    struct statfs status = {0};
    (void)statfs(folder, &status);
    for (size_t i = 0; i < ELEMENTSOF(types); i++)
        if ((uint32_t)status.f_type == types[i])
            return true;
    return false;
}

static unsigned bulk_threads(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return (unsigned)MIN(MAX(limit.rlim_max / FDS_PER_BULK_THREAD, 1), BULK_THREADS);
}

static int set_up(Data *data, Error *error) {
    const DataConfig *config = &data->config;
    int r = make_folders(config->folder, config->shared ? 0711 : 0700);
    if (r < 0)
        return error_set_errno(error, r, "cannot make the data folder %s", config->folder);

    /* A shared scheduler follows no symbolic links later, so those in the configured path are
     * resolved here. */
    data->root = config->shared ? realpath(config->folder, NULL) : xstrdup(config->folder);
    struct stat status;
    if (!data->root || stat(data->root, &status) < 0)
        return error_set_errno(error, errno, "cannot use the data folder %s", config->folder);
    if (config->shared && (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH))))
        return error_set(error, ERROR_INVALID,
                         "others than root can write to the data folder %s\n"
                         "give it to root, with mode 0711",
                         data->root);
    if (config->shared && chmod(data->root, (status.st_mode & ALLPERMS) | 0111) < 0)
        return error_set_errno(error, errno, "cannot let users into %s", data->root);
    data->is_local = is_local(data->root);

    if ((r = workers_new(config->loop, bulk_threads(), &data->bulk, error)) < 0 ||
        (r = workers_new(config->loop, QUICK_THREADS, &data->quick, error)) < 0 ||
        (r = workers_new(config->loop, COUNTER_THREADS, &data->counters, error)) < 0)
        return r;
    return workers_new(config->loop, 1, &data->sweeper, error);
}

int data_new(const DataConfig *config, Data **ret, Error *error) {
    Data *data = xnew(Data);
    data->config = *config;
    data->margin = DISK_MARGIN;
    list_init(&data->openings);
    list_init(&data->retrying);
    int r = set_up(data, error);
    if (r < 0) {
        data_free(data);
        return r;
    }
    *ret = data;
    return 0;
}

void data_free(Data *data) {
    if (!data)
        return;
    atomic_store(&data->closing, true);
    file_jobs_cancel_retries(data);
    workers_free(data->bulk);
    workers_free(data->quick);
    removals_flush(data);
    workers_free(data->sweeper);
    workers_free(data->counters);
    disk_quotas_free(data->disk_quotas);
    timer_stop(&data->quota_timer);
    timer_stop(&data->garbage_scan_timer);
    timer_stop(&data->trim_timer);
    free(data->scanned.items);
    free(data->root);
    free(data);
}

const char *data_folder(const Data *data) {
    return data->root;
}

void data_disown(Data *data) {
    atomic_store(&data->disowned, true);
}

void data_discount_room(Data *data, uint64_t size) {
    data->margin = DISK_MARGIN + size;
}

const char *data_obstacle(const Data *data) {
    return data->n_stalled > 0 ? data->obstacle : NULL;
}

void data_set_history(Data *data, History *history) {
    data->history = history;
}

void data_set_core(Data *data, Core *core) {
    data->core = core;
}

void data_collect(Data *data) {
    remove_garbage(data);
    evict_over_quota(data);
    trim_watch(data);
    disk_quotas_collect(data);
}
