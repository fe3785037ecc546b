/* The unfinished tasks, sorted by name or by group, for a request that selects by many labels. It
 * is good only while no task changes. */
#pragma once

#include "daemon/query/select.h"

typedef struct Labelled {
    size_t label; /* an offset into `texts` */
    IdRange range;
} Labelled;

typedef struct LabelList {
    unsigned n_uses;
    Buffer texts;
    VECTOR(Labelled) entries;
} LabelList;

/* Start from a zeroed one. */
typedef struct LabelIndex {
    LabelList names, groups;
} LabelIndex;

void label_index_clear(LabelIndex *index);
/* As core_select() over the selector's ids, which must select only unfinished tasks. */
void label_index_select(LabelIndex *index, const Core *core, const Selector *selector, Ids *ids);
