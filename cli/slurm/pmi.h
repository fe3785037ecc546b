/* Version 1 of the Process Management Interface, through which the ranks of an MPI program find one
 * another. MPICH and its descendants speak it on the socket $PMI_FD. Without it, each rank would
 * run as a whole program of one rank, and nothing would fail.
 *
 * A request is a line of KEY=VALUE words, and so is its answer. The ranks put their addresses into
 * a table, meet at a barrier, and get the others'. */
#pragma once

#include <poll.h>

#include "base/buffer.h"

typedef struct PmiRank {
    int fd; /* our end of its socket; or -1 */
    Buffer request;
    bool is_active; /* between its init and its finalize */
} PmiRank;

typedef struct Pmi {
    PmiRank *ranks;
    uint64_t n_ranks, n_at_barrier, n_ended;
    void *table;     /* for tsearch(): "KEY\0VALUE" */
    bool has_failed; /* a rank has called abort, or failed while it was active */
    int abort_code;
} Pmi;

void pmi_init(Pmi *pmi, uint64_t n_ranks);
void pmi_clear(Pmi *pmi);
/* Returns the rank's end of a new socket, which is not close-on-exec. */
int pmi_connect(Pmi *pmi, uint64_t rank);
void pmi_note_end(Pmi *pmi, uint64_t rank, bool has_failed);

/* `fds` has room for each rank. */
void pmi_prepare(const Pmi *pmi, struct pollfd *fds);
void pmi_pump(Pmi *pmi, const struct pollfd *fds);

/* Whether the ranks that are left would wait for ever. */
static inline bool pmi_is_broken(const Pmi *pmi) {
    return pmi->has_failed || (pmi->n_at_barrier > 0 && pmi->n_ended > 0);
}
