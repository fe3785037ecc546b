/* Whether what a task wrote to the data folder can be trusted, once it has exited with code 0.
 *
 * Tasks write their logs and results themselves, and many do not notice a write that fails. So the
 * daemon looks for what makes writes fail: a disk that is full, or a folder that has gone. */
#pragma once

#include "daemon/files/disk.h"
#include "daemon/files/sealed.h"

typedef struct OutputCheck {
    usec_t started_at; /* the attempt's start; 0 if another clock stamps its files */
    bool has_moved;    /* the data folder has moved since the attempt started */
    uint64_t margin;   /* see disk_count_room() */
} OutputCheck;

/* A quick check, for local disks only: true if the attempt wrote no result and nothing is wrong. */
bool output_is_plainly_fine(const UserFolder *user_folder, FileKey key, const OutputCheck *check);

/* Checks the output, and then calls seal_draft(). Even on success, `error` may hold a warning for
 * the task's record. */
int output_seal(const UserFolder *user_folder, Sealed *sealed, const OutputCheck *check,
                usec_t resume_since, Interrupt interrupt, Error *error);
