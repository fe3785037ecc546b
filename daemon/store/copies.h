/* Reads archived batches as copies (see Batch.is_copy), on the thread that has the reading
 * connection. */
#pragma once

#include "daemon/core/archive.h"
#include "daemon/store/database.h"

/* How much of a batch is needed. */
typedef enum Depth {
    DEPTH_NONE,
    DEPTH_SUMMARY, /* its owner, labels and counts */
    DEPTH_TASKS,
} Depth;

/* A span of up to this many tasks is never cut in two. */
#define SCAN_WHOLE_SPAN 4

/* Decides from a batch's summary. It must be safe to call on any thread. */
typedef Depth DepthOf(const void *userdata, const Span *span);

/* What one read has made. Start from a zeroed one with `template` set. */
typedef struct Copies {
    Core *template; /* an empty core, for its machine and policy */
    Batches batches;
    VECTOR(Span) spans; /* the parts of them that were asked for */
    VECTOR(Environment) environments;
    VECTOR(size_t) environment_of; /* an index for each batch, if they were read whole */
    /* One from an earlier read, without tasks. It is used again if it is asked for, as reading a
     * large sweep's values for each page of its tasks would take long. */
    Batch *spare;
} Copies;

/* Frees them all, but for a spare. */
void copies_clear(Copies *copies);
void copies_drop_spare(Copies *copies);

typedef struct PartialRead {
    const Ids *ids; /* normalized */
    TaskId from;
    bool reverse;
    bool skips_done; /* tasks that are done may be left out */
    DepthOf *depth;
    const void *userdata;
    uint64_t most_tasks;

    TaskId next; /* out: the first id that was not looked at; 0 if there is none */
} PartialRead;

/* Reads as many spans as can be read in a moment, in order. */
int copies_read_part(Copies *copies, Database *db, PartialRead *read);

typedef struct WholeRead {
    const Ids *ids; /* normalized */
    TaskId from;    /* in and out: where in `ids` to go on; 0 once all were read */
    /* The last read also gets the batches with any of these LinkFlag to `sources`, or to the
     * batches that it reads. LINK_REVIVABLE is followed from those in turn. */
    unsigned follow;
    const Ids *sources;
} WholeRead;

/* Reads the next batches of `ids` whole, with all the archived ones that they refer to. */
int copies_read_whole(Copies *copies, Database *db, WholeRead *read);
/* Makes them part of the core, but for those that it has already and those in `gone`. Returns
 * whether one of them is part of its parent's subtree. */
bool copies_unarchive(Copies *copies, Core *core, const Ids *gone);
