/* Makes and checks the files of results. All of it blocks, and runs outside the area. */
#pragma once

#include <stdatomic.h>

#include "daemon/core/model.h"
#include "daemon/files/user-folder.h"

/* Enough of a Result for a thread to find and check its file. */
typedef struct Sealed {
    FileKey key;
    uint64_t size, checksum, stamp;
} Sealed;

/* Long work looks at one of these between pieces, and gives up with -ECANCELED once it is set. */
typedef const atomic_bool *Interrupt;

static inline Sealed sealed_of(const Task *task) {
    const Result *result = task_result(task);
    return (Sealed){
        {task_id(task), task->n_attempts}, result->size, result->checksum, result->stamp};
}

/* These seal the result of sealed->key, and fill in the rest of `sealed`. */

/* Takes what the attempt wrote. Returns 1, or 0 if it wrote nothing. A failure leaves the file
 * where it was. Given the time of the task's submit in `resume_since`, it also finishes what a
 * crash cut short. */
int seal_draft(const UserFolder *user_folder, Sealed *sealed, usec_t resume_since,
               Interrupt interrupt, Error *error);
int seal_copy(const UserFolder *user_folder, Sealed *sealed, int from_fd, Interrupt interrupt,
              Error *error);
int seal_bytes(const UserFolder *user_folder, Sealed *sealed, const Buffer *bytes, Error *error);

/* Moves what an attempt wrote to beside its logs: it cannot be sealed, but may have taken days to
 * make. Returns the new path, or NULL. */
char *draft_set_aside(const UserFolder *user_folder, FileKey key);

/* Returns a descriptor, and brings the stamp up to date. -ENODATA if it is missing or damaged. */
int sealed_open(const UserFolder *user_folder, Sealed *sealed, Interrupt interrupt);
/* Makes sure of a file with these bytes at `path`. It can be made again, so it is not synced. */
int sealed_write_out(const UserFolder *user_folder, const char *path, const Buffer *bytes);
