/* The graph of tasks as `dag` draws it. A sweep is one node, so that n tasks after m others are one
 * edge and not n times m. */
#pragma once

#include "cli/output/library.h"
#include "protocol/ids.h"
#include "protocol/state.h"

typedef enum Relation {
    RELATION_AFTER,
    RELATION_INPUT,
    RELATION_AFTER_ANY,
    RELATION_AFTER_FAIL,
    RELATION_PARENT,
    RELATION_COUNT,
} Relation;

typedef struct Node {
    Ids ids;
    TaskId batch;
    uint64_t counts[STATE_COUNT];
    char *name, *command;
    Ids sources[RELATION_COUNT]; /* normalized; all have lower ids than the node */
} Node;

typedef struct Dag {
    VECTOR(Node) nodes; /* by id */
    bool unfolded;
} Dag;

/* Finds the selected tasks and, recursively, their dependents and children. */
int dag_find_downstream(cgsched_client *client, const cgsched_options *selection, Ids *reached);
/* This and dag_find_downstream() return a negative errno from the client. */
int dag_load(Dag *dag, cgsched_client *client, const cgsched_options *selection);
void dag_clear(Dag *dag);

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
