/* Lists tasks with their prerequisites, without reading the same ones for each task of a sweep:
 * for n tasks after m others, that would cost n times m. */
#pragma once

#include "cli/output/library.h"
#include "protocol/ids.h"

typedef enum PrerequisiteKind {
    PREREQUISITE_AFTER,
    PREREQUISITE_INPUT,
    PREREQUISITE_AFTER_ANY,
    PREREQUISITE_AFTER_FAIL,
    PREREQUISITE_AFTER_TREE,
    PREREQUISITE_WHEN,
    PREREQUISITE_KIND_COUNT,
} PrerequisiteKind;

typedef struct Prerequisites {
    Ids of[PREREQUISITE_KIND_COUNT]; /* normalized */
} Prerequisites;

static inline bool ids_are_equal(const Ids *a, const Ids *b) {
    return a->n == b->n && (a->n == 0 || memcmp(a->ranges, b->ranges, a->n * sizeof(IdRange)) == 0);
}

/* `repeated` promises that the previous call had the same submit and the same prerequisites. */
typedef void PrerequisiteHandler(const cgsched_record *task, const Prerequisites *prerequisites,
                                 bool repeated, void *userdata);

/* Like cgsched_list_each(). The request's "fields" must have "id" and "batch", and should have no
 * prerequisites. Returns a negative errno from the client. */
int list_with_prerequisites(cgsched_client *client, const cgsched_options *request,
                            PrerequisiteHandler *handler, void *userdata);
