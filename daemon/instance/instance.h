/* Makes this process the only daemon of its scheduler: creates the folders, takes the lock, and
 * detaches from the command that started it. */
#pragma once

#include "protocol/location.h"

/* A scheduler that was once shared stays so: a private daemon would run other users' queued tasks
 * as itself. */
bool instance_was_shared(const Location *location);

/* Both the lock file and the state folder are locked. Earlier releases know only the file, while
 * the folder's lock holds even if the file is removed. */
typedef struct InstanceLock {
    int file_fd, folder_fd;
} InstanceLock;

/* Fails if a private scheduler's state folder is not there, and the user may not make it. */
int instance_check_folder(const Location *location, Error *error);
/* Fails if the scheduler's daemon or keeper runs on another machine or in another container, where
 * no daemon from here could work with it. Call it before the lock is taken. */
int instance_check_host(const Location *location, Error *error);

void instance_unlock(InstanceLock *lock);
/* Fails with ERROR_CONFLICT once another daemon accepts on the socket. Unlock after a failure too.
 */
int instance_claim(const Location *location, bool shared, bool has_socket, InstanceLock *lock,
                   Error *error);
/* The socket that the service manager has passed, or -1. */
int instance_inherited_socket(void);

/* Forks. The parent exits with the status that the child reports, or 1 if it dies first. In the
 * child it returns the descriptor to report on, with no other open but stderr. */
int instance_detach(Error *error);
/* Lets the parent exit. From then on stderr is the log file, or nothing if `log` is NULL. */
void instance_report(int fd, int status, const char *log);
