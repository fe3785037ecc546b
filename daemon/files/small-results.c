#include "daemon/files/small-results.h"

#include <fcntl.h>

#include "daemon/files/data-private.h"

typedef struct SmallResult {
    UserFolder user_folder;
    Sealed sealed;
    size_t offset; /* in SmallResults.bytes */
    bool is_whole;
} SmallResult;

struct SmallResults {
    Data *data;
    VECTOR(SmallResult) files;
    Buffer bytes;
    void (*done)(void *userdata, int r);
    void *userdata;
};

SmallResults *small_results_new(Data *data) {
    SmallResults *results = xnew(SmallResults);
    results->data = data;
    return results;
}

void small_results_free(SmallResults *results) {
    if (!results)
        return;
    free(results->files.items);
    buffer_clear(&results->bytes);
    free(results);
}

/* Each gets room for one byte more than its size, which shows a file that has grown. */
void small_results_add(SmallResults *results, const Task *task) {
    const SmallResult file = {data_user_folder(results->data, task_batch(task)), sealed_of(task),
                              results->bytes.size, false};
    VECTOR_PUSH(&results->files, file);
    if (!buffer_extend(&results->bytes, file.sealed.size + 1))
        out_of_memory();
}

static bool read_one(const SmallResult *file, char *bytes) {
    _cleanup_free_ char *path = user_folder_path(&file->user_folder, FILE_RESULT, file->sealed.key);
    USER_FOLDER_ENTER(&file->user_folder);
    _cleanup_close_ int fd = user_folder_open(&file->user_folder, path, O_RDONLY);
    size_t size = file->sealed.size;
    return fd >= 0 && pread(fd, bytes, size + 1, 0) == (ssize_t)size &&
           data_checksum(bytes, size) == file->sealed.checksum;
}

static void read_all(void *userdata) {
    SmallResults *results = userdata;
    for (size_t i = 0; i < results->files.n && !atomic_load(&results->data->closing); i++) {
        SmallResult *file = &results->files.items[i];
        file->is_whole = read_one(file, results->bytes.data + file->offset);
    }
}

static void on_read(void *userdata) {
    const SmallResults *results = userdata;
    results->done(results->userdata, 0);
}

void small_results_read(SmallResults *results, uid_t uid, void (*done)(void *userdata, int r),
                        void *userdata) {
    Data *data = results->data;
    results->done = done;
    results->userdata = userdata;
    workers_run_for(data->bulk, data->config.shared ? uid : WORK_OF_NOBODY, read_all, on_read,
                    results);
}

void small_results_describe(const SmallResults *results, size_t i, const char *key, Dict *out) {
    const SmallResult *file = &results->files.items[i];
    if (file->is_whole)
        dict_add_bytes(out, key, results->bytes.data + file->offset, file->sealed.size);
}
