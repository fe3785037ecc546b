/* Reads the graph from the scheduler. Sweeps are folded while reading, so memory grows with the
 * number of nodes and not of tasks. */
#include "cli/output/dag.h"

#include "cli/output/format.h"

#define LARGEST_UNFOLDED 4
#define OVERVIEW_ROWS 1000 /* the most that the scheduler gives */

static void node_clear(Node *node) {
    ids_clear(&node->ids);
    free(node->name);
    free(node->command);
    for (Relation relation = 0; relation < RELATION_COUNT; relation++)
        ids_clear(&node->sources[relation]);
}

void dag_clear(Dag *dag) {
    for (size_t i = 0; i < dag->nodes.n; i++)
        node_clear(&dag->nodes.items[i]);
    VECTOR_CLEAR(&dag->nodes);
}

static void node_label(Node *node, const cgsched_record *record) {
    _cleanup_buffer_ Buffer command = {0};
    format_command(record, &command);
    free(node->name);
    free(node->command);
    node->name = xstrdup(cgsched_record_string(record, "name") ?: "");
    node->command = xstrdup(buffer_string(&command));
}

static Node node_of(const cgsched_record *task, const Prerequisites *prerequisites) {
    Node node = {.batch = (TaskId)cgsched_record_int(task, "batch", 0)};
    ids_add(&node.ids, task_id(task));
    node.counts[task_state(task)] = 1;
    node_label(&node, task);
    for (PrerequisiteKind kind = 0; kind < PREREQUISITE_KIND_COUNT; kind++)
        ids_add_all(&node.sources[kind], &prerequisites->of[kind]);
    int64_t parent = cgsched_record_int(task, "parent", 0);
    if (parent > 0)
        ids_add(&node.sources[RELATION_PARENT], (TaskId)parent);
    return node;
}

static void node_absorb(Node *node, Node *other) {
    ids_add_all(&node->ids, &other->ids);
    for (State state = 0; state < STATE_COUNT; state++)
        node->counts[state] += other->counts[state];
    for (Relation relation = 0; relation < RELATION_COUNT; relation++)
        ids_gather(&node->sources[relation], &other->sources[relation], &node->n_merged[relation]);
    node_clear(other);
}

static bool is_folded(const Node *node) {
    return node->ids.ranges[0].first != node_last(node);
}

static void add_task(const cgsched_record *task, const Prerequisites *prerequisites, bool repeated,
                     void *userdata) {
    Dag *dag = userdata;
    Node *previous = repeated ? &dag->nodes.items[dag->nodes.n - 1] : NULL;
    if (previous && is_folded(previous)) {
        ids_add(&previous->ids, task_id(task));
        previous->counts[task_state(task)]++;
        return;
    }

    VECTOR_PUSH(&dag->nodes, node_of(task, prerequisites));
    if (dag->unfolded)
        return;

    Node *last = &dag->nodes.items[dag->nodes.n - 1], *first = last;
    while (first > dag->nodes.items && first[-1].batch == last->batch)
        first--;
    if (is_folded(first) || last - first >= LARGEST_UNFOLDED)
        for (Node *node = first + 1; node <= last; node++, dag->nodes.n--)
            node_absorb(first, node);
}

int dag_add(Dag *dag, cgsched_client *client, const cgsched_options *selection) {
    static char *const fields[] = {"id",   "batch", "state",  "name", "argv",
                                   "kind", "actor", "parent", NULL};
    _cleanup_options_ cgsched_options *request = xoptions(selection);
    cgsched_options_set_strings(request, "fields", fields);
    return list_with_prerequisites(client, request, add_task, dag);
}

/* Labels the sweeps among the nodes from `start` up to `end` with their submits' names and
 * commands, in which the placeholders are still there. One request covers them all, as the
 * scheduler looks at every submit for each. It names the nodes between the sweeps too, which makes
 * fewer ranges. */
static void label_sweeps(Dag *dag, size_t start, size_t end, cgsched_client *client) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    _cleanup_record_ cgsched_record *overview = NULL;
    _cleanup_ids_ Ids ids = {0};
    while (!is_folded(&dag->nodes.items[end - 1]))
        end--;
    for (size_t i = start; i < end; i++)
        ids_add_all(&ids, &dag->nodes.items[i].ids);
    options_add_ids(request, "ids", &ids);
    cgsched_options_set_int(request, "limit", OVERVIEW_ROWS);
    cgsched_overview(client, request, &overview);

    const cgsched_record *submit;
    for (size_t i = 0; (submit = cgsched_record_at(overview, "batches", i)); i++) {
        size_t n;
        const cgsched_range *ranges = cgsched_record_ids(submit, "ids", &n);
        size_t rank = n > 0 ? dag_rank(dag, ranges[0].first) : 0;
        if (rank > 0 && is_folded(&dag->nodes.items[rank - 1]))
            node_label(&dag->nodes.items[rank - 1], submit);
    }
}

void dag_finish(Dag *dag, cgsched_client *client) {
    for (size_t i = 0, labelled = 0; i < dag->nodes.n; i++) {
        Node *node = &dag->nodes.items[i];
        if (!is_folded(node))
            continue;
        for (Relation relation = 0; relation < RELATION_COUNT; relation++)
            ids_normalize(&node->sources[relation]);
        if (i >= labelled) {
            labelled = MIN(i + OVERVIEW_ROWS, dag->nodes.n);
            label_sweeps(dag, i, labelled, client);
        }
    }
}

void ids_gather(Ids *ids, const Ids *more, size_t *n_merged) {
    ids_add_all(ids, more);
    if (ids->n > 2 * *n_merged) {
        ids_normalize(ids);
        *n_merged = ids->n;
    }
}

size_t dag_rank(const Dag *dag, TaskId id) {
    size_t low = 0, high = dag->nodes.n;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (dag->nodes.items[middle].ids.ranges[0].first <= id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

State node_state(const Node *node) {
    for (size_t i = 0; i < ELEMENTSOF(states_by_interest); i++)
        if (node->counts[states_by_interest[i]] > 0)
            return states_by_interest[i];
    return STATE_DONE;
}

void node_format_state(const Node *node, Buffer *out) {
    const char *separator = "";
    for (size_t i = 0; i < ELEMENTSOF(states_by_interest); i++) {
        uint64_t n = node->counts[states_by_interest[i]];
        if (n > 0 && is_folded(node))
            buffer_printf(out, "%s%" PRIu64 " ", TAKE(separator, ", "), n);
        if (n > 0)
            buffer_puts(out, state_names[states_by_interest[i]]);
    }
}
