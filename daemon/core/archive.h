/* Moves batches out of memory and back.
 *
 * A batch is idle once all its tasks have ended and nothing in memory refers to it: no edge, no
 * child and no hold. The newest idle batches stay, up to Policy.history_cache. The others are
 * archived: the store writes a summary of each, and the core frees it.
 *
 * A batch in memory always has its prerequisites and its parent in memory, so the rest of the core
 * never meets an archived one. The converse does not hold: before a change that reaches ended
 * dependents, such as a retry, they must be loaded. Links, stored with the summary, find them. */
#pragma once

#include "daemon/core/batch.h"

/* What a link from an archived batch to an earlier one stands for. The numbers are stored. */
typedef enum LinkFlag {
    LINK_DEPENDENT = 1 << 0,  /* an edge of any kind */
    LINK_REVIVABLE = 1 << 1,  /* a retry of the earlier one may run some of its tasks again */
    LINK_LINEAGE = 1 << 2,    /* it may need the earlier one's results again */
    LINK_CHILD = 1 << 3,      /* a task of the earlier one submitted it */
    LINK_KEEPS = 1 << 4,      /* the earlier one must stay in the store, even if it is cleaned */
    LINK_DOWNSTREAM = 1 << 5, /* not stored: with LINK_DEPENDENT, their dependents too, and so on */
} LinkFlag;

/* The links that a load follows on from the batches that it finds by them. */
static inline unsigned links_onward(unsigned links) {
    return links & LINK_DOWNSTREAM ? links : links & LINK_REVIVABLE;
}

typedef struct BatchLink {
    TaskId source; /* the earlier batch's first id, or for a detached child its parent's id */
    unsigned flags;
} BatchLink;

typedef VECTOR(BatchLink) BatchLinks;

/* A batch that is about to be archived. */
typedef struct Leaver {
    Batch *batch;
    Summary summary;
    Ids not_done;     /* a few ranges that cover its tasks that failed or were cancelled */
    usec_t used_at;   /* when the least recently used result that could be evicted was; or 0 */
    bool is_unwanted; /* set by the store: it is all cleaned, and no archived batch refers to it */
} Leaver;

typedef struct Archival {
    VECTOR(Leaver) leavers; /* each before those that it refers to */
    Batches next;   /* those that only the leavers refer to, but that must wait their turn */
    Archive totals; /* once the leavers are archived */
} Archival;

/* When core_plan_archival() next has something to do (monotonic); or USEC_INFINITY. */
usec_t core_next_archival(const Core *core);
/* Chooses as many of the batches that are due as can be archived in a moment. The core must not be
 * dirty, and must not change before core_archive(). */
void core_plan_archival(Core *core, Archival *archival);
/* Frees the leavers, once the store has written their summaries. */
void core_archive(Core *core, const Archival *archival);
void archival_clear(Archival *archival);
/* Appends a leaver's links, sorted and with one for each source. */
void batch_links(const Batch *batch, BatchLinks *links);

/* Makes whole copies of archived batches part of the core again. They are sorted by id, have their
 * environments, and include all the archived batches that they refer to. */
void core_unarchive(Core *core, const Batches *copies);
/* No result of an archived batch that could be evicted was used before this; 0 if there is none. */
void core_set_oldest_archived_use(Core *core, usec_t time);
/* Appends the ids of the batches in memory that archived ones may have these links to: those of
 * `ids`, and for links_onward() all that a retry of them could reach. */
void core_find_link_sources(Core *core, const Ids *ids, unsigned links, Ids *sources);

/* Gives back the room that the core's arrays have grown to. */
void core_shrink(Core *core);
