/* Reads one stream of one attempt of a task, a chunk at a time, in constant memory. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "cli/output/library.h"
#include "protocol/state.h"

#define LOG_CHUNK 65536

typedef struct Log {
    uint64_t id;
    cgsched_client *client; /* this and `stream` are borrowed from the caller of log_open() */
    const char *stream;
    int fd; /* -1 while there is no output */
    off_t offset;
    int64_t attempt;
    State state;     /* of the task, when the log was last opened */
    char *path;      /* of a file that the user named */
    int path_error;  /* a positive errno, if that cannot be read */
    bool replaced;   /* a later attempt has emptied that file */
    bool appended;   /* all attempts add to that file */
    bool foreground; /* the task wrote to the descriptors of `run`, so there is no log */

    /* The bytes just before the offset. If they change, the task has truncated the file. */
    char recent[64];
    size_t n_recent;
    bool told_of_cap, told_of_truncation;

    /* The state of a progress bar that was last printed: where it is in the file, and when that
     * was. */
    struct {
        off_t start, end;
        usec_t time;
    } shown;
} Log;

#define LOG_OF(id_) ((Log){.id = (id_), .fd = -1})

void log_clear(Log *log);
/* Opens the log. Call it again to refresh the task's state, or to open a file that was missing or
 * has been closed. `attempt` is 0 for the latest. Returns a negative errno from the client. */
int log_open(Log *log, cgsched_client *client, const char *stream, int64_t attempt);
/* The file's size; 0 if it is not open. */
off_t log_size(const Log *log);
/* Whether two streams of a task go to one file that the user named. */
bool log_is_same_file(const Log *a, const Log *b);
/* Moves to the start of the last lines, or to at most `most_bytes` before the end. */
void log_seek_tail(Log *log, uint64_t lines, off_t most_bytes);
/* Reads at the offset without moving it, and returns the size or a negative errno. It first skips
 * what the setting log-size has dropped, or rewinds a truncated file, and tells the user once. If a
 * later attempt has written over the file, it returns 0 and sets `replaced`. */
ssize_t log_peek(Log *log, char chunk[LOG_CHUNK]);
/* Moves past the first `size` bytes of what log_peek() gave. */
void log_consume(Log *log, const char *chunk, size_t size);
