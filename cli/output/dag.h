/* The graph of tasks as `dag` draws it. A sweep is one node, so that n tasks after m others are one
 * edge and not n times m. */
#pragma once

#include "cli/output/prerequisites.h"
#include "protocol/state.h"

typedef enum Relation {
    RELATION_AFTER = PREREQUISITE_AFTER,
    RELATION_INPUT = PREREQUISITE_INPUT,
    RELATION_AFTER_ANY = PREREQUISITE_AFTER_ANY,
    RELATION_AFTER_FAIL = PREREQUISITE_AFTER_FAIL,
    RELATION_AFTER_TREE = PREREQUISITE_AFTER_TREE,
    RELATION_WHEN = PREREQUISITE_WHEN,
    RELATION_PARENT = PREREQUISITE_KIND_COUNT,
    RELATION_COUNT,
} Relation;

typedef struct Node {
    Ids ids;
    TaskId batch;
    uint64_t counts[STATE_COUNT];
    char *name, *command;
    Ids sources[RELATION_COUNT];     /* normalized; all have lower ids than the node */
    size_t n_merged[RELATION_COUNT]; /* for ids_gather(), until dag_finish() */
} Node;

typedef struct Dag {
    VECTOR(Node) nodes; /* by id */
    bool unfolded;
} Dag;

/* Finds the selected tasks and, recursively, their dependents and children. Like dag_add(), it
 * returns a negative errno from the client. */
int dag_find_downstream(cgsched_client *client, const cgsched_options *selection, Ids *reached);
/* Adds the selected tasks, which must have higher ids than those that the graph has. */
int dag_add(Dag *dag, cgsched_client *client, const cgsched_options *selection);
/* Call it after the last dag_add(). */
void dag_finish(Dag *dag, cgsched_client *client);
void dag_clear(Dag *dag);

/* Adds ids, and normalizes the list only once it has doubled, so that duplicates do not pile up and
 * sorting stays cheap. `n_merged` starts at 0, and keeps the list's size after the last time. */
void ids_gather(Ids *ids, const Ids *more, size_t *n_merged);

/* How many nodes begin at or before the id. */
size_t dag_rank(const Dag *dag, TaskId id);

static inline TaskId node_last(const Node *node) {
    return node->ids.ranges[node->ids.n - 1].last;
}

/* The one state to show for the node; see states_by_interest. */
State node_state(const Node *node);
/* Appends "done", or for a sweep "2 running, 40 ready". */
void node_format_state(const Node *node, Buffer *out);

void dag_print_tree(const Dag *dag);
void dag_print_dot(const Dag *dag);
