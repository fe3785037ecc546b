/* File jobs: an attempt's work in the data folder, done on a thread. Staging prepares its folders
 * and inputs. Sealing turns the draft that it wrote at $CGSCHED_RESULT into a result; see
 * sealed.h. */
#pragma once

#include "daemon/files/data.h"
#include "daemon/files/sealed.h"

UserFolder data_user_folder(const Data *data, const Batch *batch);

/* A job is freed once its `done` has returned. */
typedef struct FileJob FileJob;

/* `r` is 0, or a negative errno with an error. After a 0, an error of a kind other than ERROR_NONE
 * is a warning for the task's record. `result` is NULL unless one was sealed.
 *
 * A lack of descriptors or memory is never reported: the work is tried again until that has passed.
 * Staging, and sealing a draft, also wait for a disk that has no room. */
typedef void (*FileJobDone)(void *userdata, int r, const Result *result, const Error *error);

/* Makes the attempt's folders, checks its inputs and lists them in its FILE_INPUTS. Returns NULL,
 * and calls nothing, if all is ready. -ENODATA if an input is missing; the core then knows of that
 * already. */
FileJob *file_job_stage(Data *data, const Attempt *attempt, FileJobDone done, void *userdata);
/* Seals the attempt's draft. Returns NULL, and calls nothing, if a quick check shows that there is
 * none. `resume` says that an earlier daemon may have begun to seal it. Fails if the attempt's
 * writes may have failed: see output-check.h. */
FileJob *file_job_seal_draft(Data *data, const Attempt *attempt, bool resume, FileJobDone done,
                             void *userdata);
/* These seal a copy of a file, and some bytes. They take ownership of `fd` and `bytes`. */
FileJob *file_job_seal_copy(Data *data, const Attempt *attempt, int fd, FileJobDone done,
                            void *userdata);
FileJob *file_job_seal_bytes(Data *data, const Attempt *attempt, Buffer *bytes, FileJobDone done,
                             void *userdata);

/* Makes the job end soon, with -ECANCELED unless it had nearly finished. Accepts NULL. */
void file_job_interrupt(FileJob *job);
/* Like file_job_interrupt(), but `done` is not called. With `discard`, a result that the job has
 * sealed is removed. */
void file_job_forget(FileJob *job, bool discard);

/* The path at which a task finds this input. */
char *data_input_path(const UserFolder *user_folder, const Task *input);
/* Returns whether the attempt's folders were recently seen to exist. Has a thread check them again,
 * and those of the batch's next tasks, before that knowledge expires. */
bool data_keep_folders_ready(Data *data, const Attempt *attempt);
/* Call before each start. If the attempt's folders were removed, staging will make them again. */
void data_check_folders(Data *data, const Attempt *attempt);
/* Call when a start failed, perhaps for a missing folder. The next start checks its folders. */
void data_doubt_folders(Data *data);

typedef enum Leftover {
    LEFT_LOGS = 1 << 0, /* those that are empty */
    LEFT_DRAFT = 1 << 1,
    LEFT_INPUTS = 1 << 2,
    LEFT_TMP = 1 << 3,
    LEFT_SCRIPT = 1 << 4,
} Leftover;

/* Removes what an attempt has left behind, some time soon. Its number must not be used again. */
void data_tidy(Data *data, uid_t uid, FileKey key, unsigned leftovers);
/* Removes the empty TMPDIR of an attempt that never ran. That is done at once, as its number is
 * used again. On a network file system, which could block, it is left for data_sweep(). */
void data_remove_unused_tmp(Data *data, uid_t uid, FileKey key);
/* Finds an ended attempt of this user whose logs can be reused if they are empty. The caller must
 * then reuse or remove them, or hand them back to data_tidy(). */
bool data_take_spare(Data *data, uid_t uid, FileKey *ret);
/* Removes what a crash has left. It blocks while it scans the work folders, so call it at
 * start-up. */
void data_sweep(Data *data);
