/* Which machine or container a state folder belongs to.
 *
 * A home may be shared through NFS or a volume, and neither of a machine's names can be trusted
 * alone: clones of one image have the same machine id, and a container may get a new id and a new
 * host name at each start. So a daemon records its host in the state folder. */
#pragma once

#include <limits.h>

#include "base/buffer.h"

typedef struct Host {
    char name[HOST_NAME_MAX + 1];
    char machine[33]; /* as in /etc/machine-id; or "-" */
    char boot[37];    /* the kernel's boot id */
    uint64_t pid_namespace;
} Host;

void host_identify(Host *ret);
/* Returns 0 if it cannot be read. */
uint64_t host_pid_namespace_of(pid_t pid);
/* Reads the host that last ran a daemon in a state folder. Returns false if none is recorded. */
bool host_recall(const char *state, Host *ret);
int host_record(const char *state, const Host *host);

static inline bool host_same_kernel(const Host *a, const Host *b) {
    return streq(a->boot, b->boot);
}

/* Whether a pid means the same to both. */
static inline bool host_same_processes(const Host *a, const Host *b) {
    return host_same_kernel(a, b) && a->pid_namespace == b->pid_namespace;
}

/* The process that has a record lock on a file in the folder: 0 if it is on another machine or in
 * another container, and -ESRCH if there is none. Never ask about a file that the caller has
 * locked: that would release the lock. */
pid_t host_lock_holder(const char *folder, const char *name);

static inline bool host_file_is_locked(const char *folder, const char *name) {
    return host_lock_holder(folder, name) >= 0;
}

/* `path` is the folder that holds a user's state folders. Appends a slash and this host's. */
void host_append_state_folder(Buffer *path);
