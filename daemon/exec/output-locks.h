/* Keeps two attempts of one user from writing the same output at once, as the stamp of each could
 * then vouch for the other's bytes. An output that is a folder stands for all that is below it.
 *
 * Paths are compared as text, since the daemon never opens one that a user named. Where one
 * goes through a symbolic link, cgsched-stamp reports its real path, and that is locked too. */
#pragma once

#include "daemon/model/model.h"

typedef struct OutputLock OutputLock;

/* The locks of one attempt. */
typedef struct OutputLocks {
    void **all; /* the tsearch() tree of every attempt's */
    VECTOR(OutputLock *) own;
} OutputLocks;

/* Locks each of the attempt's --writes. Returns an attempt whose outputs
 * overlap them, or NULL. */
const Attempt *output_locks_take(OutputLocks *locks, void **all, const Attempt *attempt);
void output_locks_release(OutputLocks *locks);
