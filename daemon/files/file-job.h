/* What the data folder does for an attempt: before it starts, when it ends, and afterwards. */
#pragma once

#include "daemon/files/data.h"
#include "daemon/files/sealed.h"

UserFolder data_user_folder(const Data *data, const Batch *batch);

/* Work on a thread. It is freed once its `done` has returned. */
typedef struct FileJob FileJob;

/* `r` is 0, or a negative errno with an error. After a 0, an error of a kind other than ERROR_NONE
 * is a doubt for the task's record. `result` is NULL unless one was sealed.
 *
 * A lack of descriptors or memory is never reported: the work is tried again until that has passed.
 * Staging, and sealing a draft, also wait for a disk that has no room. */
typedef void (*FileJobDone)(void *userdata, int r, const Result *result, const Error *error);

/* Makes the attempt's folders, checks its inputs and lists them in its FILE_INPUTS. Returns NULL,
 * and calls nothing, if all is ready. -ENODATA if an input is not there, which the core knows. */
FileJob *file_job_stage(Data *data, const Attempt *attempt, FileJobDone done, void *userdata);
/* Seals what it wrote. Returns NULL, and calls nothing, if that is plainly nothing. With `resume`,
 * an earlier daemon may have begun to. Fails if its writes may have: see output-check.h. */
FileJob *file_job_seal_draft(Data *data, const Attempt *attempt, bool resume, FileJobDone done,
                             void *userdata);
/* These take over the descriptor, and the bytes. */
FileJob *file_job_seal_copy(Data *data, const Attempt *attempt, int fd, FileJobDone done,
                            void *userdata);
FileJob *file_job_seal_bytes(Data *data, const Attempt *attempt, Buffer *bytes, FileJobDone done,
                             void *userdata);

/* Has it end soon, with -ECANCELED unless it was nearly through. Both accept NULL. */
void file_job_interrupt(FileJob *job);
/* The same, and `done` is not called. What it sealed is removed if `discard` is set. */
void file_job_forget(FileJob *job, bool discard);

/* The path at which a task finds this input. */
char *data_input_path(const UserFolder *user_folder, const Task *input);
/* Returns whether the attempt's folders were there a moment ago. Has them, and those of the next
 * tasks, made sure of before that is too long ago. */
bool data_keep_folders_ready(Data *data, const Attempt *attempt);
/* Before each start: stops trusting the folders if they have been removed. */
void data_check_folders(Data *data, const Attempt *attempt);
/* A start failed, perhaps for want of a folder: the next one makes sure. */
void data_doubt_folders(Data *data);

typedef enum Leftover {
    LEFT_LOGS = 1 << 0, /* those that are empty */
    LEFT_DRAFT = 1 << 1,
    LEFT_INPUTS = 1 << 2,
} Leftover;

/* Removes what an attempt has left behind, some time soon. Its number must not be used again. */
void data_tidy(Data *data, uid_t uid, FileKey key, unsigned leftovers);
/* Finds an attempt of the user's whose logs are only waiting to be removed if they are empty. That
 * is now the caller's job, unless it hands them back to data_tidy(). */
bool data_take_spare(Data *data, uid_t uid, FileKey *ret);
/* Removes what a crash has left. It blocks for the work folders, so it is for the start-up. */
void data_sweep(Data *data);
