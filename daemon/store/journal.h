/* Syncs SQLite's write-ahead log, and records in a separate file, the mark, how much of it is
 * synced.
 *
 * SQLite takes the first bad frame of a log for its end, as a power cut leaves such a frame. Only
 * the mark tells that apart from damage to frames that were synced, and so acknowledged. The mark
 * is written after each sync and never synced itself, so it can be behind the log but never
 * ahead. */
#pragma once

#include "daemon/store/database.h"

typedef struct Mark {
    uint64_t generation, n_frames;
} Mark;

/* Syncs the log, which reached `mark` before this call. */
int journal_sync(int log_fd, int mark_fd, Mark mark);
/* Whether a database of this generation, with this log, has all that the mark says was synced.
 * Either descriptor may be -1 for a file that is missing. */
bool journal_is_whole(int log_fd, int mark_fd, uint64_t generation);
