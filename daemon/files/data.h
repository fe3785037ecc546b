/* The data folder, where logs and results are kept.
 *
 * Its files are touched on threads. Each `done` is called exactly once, on the loop, and never from
 * inside the call that names it. By then any task may be gone, so hold ids and not pointers. */
#pragma once

#include "daemon/config/settings.h"
#include "daemon/history/history.h"

typedef struct Data Data;

typedef struct DataConfig {
    Loop *loop;
    const char *folder; /* absolute; made if it is missing */
    const Settings *settings;
    bool shared; /* each user folder is owned by its user */
} DataConfig;

int data_new(const DataConfig *config, Data **ret, Error *error);
/* Interrupts the work under way, and calls every `done`. Call it after runner_free() and before
 * core_free(). */
void data_free(Data *data);
const char *data_folder(const Data *data);

/* Ties the data folder to the store. Call it once, before any file is touched. `stored` is the
 * `ret` of the last run. Returns true if `ret` differs, which must then be stored before any task
 * starts. */
bool data_identify(Data *data, const Core *core, const Dict *stored, Dict *ret);
/* Stops all access to files, as their paths may now belong to another scheduler. */
void data_disown(Data *data);

/* In the data folder. Only root can enter it. */
#define FORMER_USERS_FOLDER "former"
/* Moves a user's folder to that name in FORMER_USERS_FOLDER, or without `aside` back. It succeeds
 * if there is nothing to move. It blocks for a rename. */
int data_move_user_folder(Data *data, uid_t uid, const char *name, bool aside);

/* Counts `size` bytes of the disk as used, as they are free only because the store released its
 * reserved space. */
void data_discount_room(Data *data, uint64_t size);
/* Why tasks wait for the disk; or NULL. */
const char *data_obstacle(const Data *data);

/* Call it before runner_adopt(). */
void data_set_history(Data *data, History *history);

/* The runner calls these two, from runner_set_core() and runner_apply(). */
void data_set_core(Data *data, Core *core);
/* Call after each write to the store. Removes the core's garbage, and evicts results over the
 * quota. */
void data_collect(Data *data);

/* Has the user's folder counted soon, if they have a quota of disk. Call it when that is set, and
 * when they may have removed files themselves. */
void data_count_disk(Data *data, Owner *owner);

/* Refuses to store a copy of anything but a regular file that is open for reading, and that fits
 * its owner's quota of disk. It does not block. */
int data_check_copy(const Owner *owner, int fd, uint64_t *ret_size, Error *error);

/* Receives a descriptor, which it must close, or a negative errno. */
typedef void (*DataOpened)(void *userdata, int fd);

/* `stream` is STDOUT_FILENO or STDERR_FILENO. -ENOENT if there is no output. The descriptor is
 * positioned past what `log-size` has dropped. */
void data_open_log(Data *data, const Task *task, uint32_t attempt, int stream, DataOpened done,
                   void *userdata);

/* For a result that is neither embedded nor gone. It counts as used, and is not evicted while the
 * descriptor or a copy is open. -ENODATA if it is missing or damaged; core_result_gone() has then
 * been called, so look at the task again. */
void data_open_result(Data *data, Task *task, DataOpened done, void *userdata);

/* Evicts those of the tasks' results that may go; `spared` are the others. Both are normalized, and
 * leave out the tasks that have no result to lose. The caller holds the tasks in memory. */
typedef void (*DataEvicted)(void *userdata, const Ids *evicted, const Ids *spared);
void data_evict(Data *data, const Ids *ids, DataEvicted done, void *userdata);

/* A result's checksum, XXH3-64. That of a task without one is data_checksum("", 0). */
uint64_t data_checksum(const void *bytes, size_t size);

/* After a reload: looks for logs that have expired by the new settings. */
void data_settings_changed(Data *data);
