/* Points a worker's stdout and stderr at the logs of each call in turn; see protocol/worker.h. */
#pragma once

#include "base/macro.h"

typedef struct WorkerLog {
    int stream;       /* STDOUT_FILENO or STDERR_FILENO */
    int fd;           /* the log, whatever a call has done to the stream; or -1 */
    char *path;       /* that of the present call's log */
    char *spare_path; /* NULL if the file was made at `path` */
    bool is_spent;    /* the spare has become a call's log */
} WorkerLog;

/* `spare_folder` may be NULL. */
int worker_log_begin(WorkerLog *log, const char *path, const char *spare_folder);
/* Returns whether the call has left a file at its path. */
bool worker_log_end(WorkerLog *log);
void worker_log_clear(WorkerLog *log);
