/* Keeps some file descriptors free for the daemon's own work: starting tasks, sealing results and
 * running hooks. Whatever would hold a descriptor on a client's behalf asks here first. */
#pragma once

#include "base/error.h"

typedef enum FdUse {
    FD_USE_BRIEF,    /* a connection, which may be for a request that is answered at once */
    FD_USE_LASTING,  /* held until a task ends. It leaves room for brief uses, such as a cancel */
    FD_USE_OPTIONAL, /* one that the daemon can do without. It leaves room for the other two */
} FdUse;

bool fd_reserve_allows(FdUse use);
/* The error for a client that is turned away. */
int fd_reserve_refuse(Error *error);

/* Whether a negative errno means a lack of descriptors or memory, so that a retry may succeed. */
static inline bool is_passing_shortage(int r) {
    return r == -EMFILE || r == -ENFILE || r == -ENOMEM || r == -ENOBUFS;
}
