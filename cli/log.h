/* One stream of one attempt of a task, read from where it was left. Memory stays flat. */
#pragma once

#include "base/buffer.h"
#include "base/state.h"
#include "cli/command.h"

typedef struct Log {
    uint64_t id;
    int fd; /* -1 while there is no output */
    off_t offset;
    int64_t attempt;
    State state;  /* of the task, when the log was last opened */
    bool in_line; /* what was printed does not end in a newline */
    bool told_of_cap;
    char *path;     /* of a file that the user named */
    int path_error; /* a positive errno, if that cannot be read */
} Log;

#define LOG_OF(id_) ((Log){.id = (id_), .fd = -1})

void log_clear(Log *log);
/* Opens it, or asks again: for a file that was not there, and for the task's state. `attempt` is 0
 * for the latest. Returns a negative errno from the client. */
int log_open(Log *log, cgsched_client *client, const char *stream, int64_t attempt);
/* Moves past what the cap on a log's size has dropped, and says so once. */
void log_skip_dropped(Log *log);
/* Moves to the start of the last lines, or to at most `most_bytes` before the end. */
void log_seek_tail(Log *log, uint64_t lines, off_t most_bytes);
/* Prints what is new, with a prefix (or NULL) before each line. With one, a line that has not ended
 * is held back unless this is the `last` time. Returns 0 or a negative errno. */
int log_print(Log *log, const char *prefix, bool last);
