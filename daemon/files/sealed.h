/* Makes and checks the files of results. To seal a result is to compute its checksum, make it
 * read-only, sync it and move it to its final path. Its stamp is a hash of the file's inode number,
 * size and times; while that is unchanged, the checksum need not be computed again.
 *
 * All these functions block. They call USER_FOLDER_ENTER() themselves. */
#pragma once

#include <stdatomic.h>

#include "daemon/files/user-folder.h"
#include "daemon/model/model.h"

/* Enough of a Result for a thread to find and check its file. */
typedef struct Sealed {
    FileKey key;
    uint64_t size, checksum, stamp;
    uint64_t most_copied; /* when sealing: a larger file is refused if it has to be copied */
    bool no_sync;         /* when sealing: it need not survive a power cut */
    bool may_move;        /* for seal_copy(): a file that has no name is taken as it is */
} Sealed;

/* A flag that long operations check as they go. Once it is set, they fail with -ECANCELED. */
typedef const atomic_bool *Interrupt;

static inline Sealed sealed_of(const Task *task) {
    const Result *result = task_result(task);
    return (Sealed){{task_id(task), task->n_attempts},
                    result->size,
                    result->checksum,
                    result->stamp,
                    0,
                    false,
                    false};
}

/* These seal the result of sealed->key, and fill in the rest of `sealed`. */

/* Seals the draft, the file that the attempt wrote at $CGSCHED_RESULT. Returns 1, or 0 if it wrote
 * nothing. A failure leaves the file where it was. Given the time of the task's submit in
 * `resume_since`, it also finishes what a crash cut short. */
int seal_draft(const UserFolder *user_folder, Sealed *sealed, usec_t resume_since,
               Interrupt interrupt, Error *error);
int seal_copy(const UserFolder *user_folder, Sealed *sealed, int from_fd, Interrupt interrupt,
              Error *error);
int seal_bytes(const UserFolder *user_folder, Sealed *sealed, const Buffer *bytes, Error *error);

/* Moves a draft that cannot be sealed next to the attempt's logs, as it may have taken days to
 * make. Returns the new path, or NULL. */
char *draft_set_aside(const UserFolder *user_folder, FileKey key);

/* Returns a descriptor, and brings the stamp up to date. -ENODATA if it is missing or damaged. */
int sealed_open(const UserFolder *user_folder, Sealed *sealed, Interrupt interrupt);
/* Writes these bytes to `path`, unless it has them already. The file can be made again, so it is
 * not synced. */
int sealed_write_out(const UserFolder *user_folder, const char *path, const Buffer *bytes);
