/* At a user's last logout, systemd-logind by default deletes their files in /dev/shm and their
 * semaphores. A task is no login, so it loses them while it runs. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define LINGER_FOLDER "/var/lib/systemd/linger" /* has a file named for each user who lingers */

/* Asks logind for its setting RemoveIPC. It blocks, for a few seconds at most. */
bool logind_removes_ipc(void);
/* Whether the user is logged in, and that setting will apply when they log out. `name` is theirs,
 * or NULL. */
bool logind_cleans_up_after(uid_t uid, const char *name);
