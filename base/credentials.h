/* Who a process runs as. */
#pragma once

#include <sys/types.h>

#include "base/macro.h"

typedef struct Credentials {
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    size_t n_groups;
} Credentials;

/* Switches the calling thread to that user, irreversibly. It uses raw system calls, so it is safe
 * in the child of a clone(). Returns 0 or a negative errno. */
int credentials_assume(const Credentials *credentials);

static inline bool credentials_have_group(const Credentials *credentials, gid_t group) {
    for (size_t i = 0; i < credentials->n_groups; i++)
        if (credentials->groups[i] == group)
            return true;
    return credentials->gid == group;
}
