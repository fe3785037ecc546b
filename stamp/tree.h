/* What a declared path leads to: one file, or a folder and all that is below it. Symbolic links are
 * followed, as the command follows them. */
#pragma once

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/error.h"
#include "protocol/dict.h"
#include "stamp/digest.h"
#include "stamp/string-set.h"

typedef struct TreeEntry {
    char *path;
    char *link;  /* the target of a link that leads nowhere, or to a folder above; else NULL */
    mode_t mode; /* of what the path leads to */
    uint64_t size;
    usec_t ctime;
    Digest metadata; /* differs after any write, once tree_outwait_tick() has returned */
} TreeEntry;

typedef struct Tree {
    VECTOR(TreeEntry) entries; /* the declared path first, then in the order of names */
    usec_t scanned_at;         /* monotonic */
    usec_t tick;               /* for how long a write might yet leave some timestamp as it is */
} Tree;

/* Reads the metadata. It leaves out the paths in `excluded`. -ENOENT if there is nothing. */
int tree_scan(Tree *tree, const char *path, const StringSet *excluded, Error *error);
void tree_clear(Tree *tree);

/* File times advance in ticks, so a write in the tick of the one before leaves no trace. This
 * sleeps until every later write is sure to change the metadata that was scanned. */
void tree_outwait_tick(const Tree *tree);
Digest tree_metadata(const Tree *tree);
/* Whether the entry's metadata is still as it was scanned. */
bool tree_entry_is_unchanged(const TreeEntry *entry);
