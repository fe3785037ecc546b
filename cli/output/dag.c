/* Reads the graph from the scheduler. Sweeps are folded while reading, so memory grows with the
 * number of nodes and not of tasks. */
#include "cli/output/dag.h"

#include "cli/output/format.h"

#define LARGEST_UNFOLDED 4

typedef struct SearchLevel {
    Ids seen, next;
} SearchLevel;

static int note_followers(const cgsched_record *task, void *userdata) {
    SearchLevel *level = userdata;
    ids_add(&level->seen, task_id(task));
    record_ids(task, "dependents", &level->next);
    record_ids(task, "children", &level->next);
    /* Merge duplicates before the list grows: the tasks of a sweep all name the same dependents. */
    if (level->next.n == level->next.capacity)
        ids_normalize(&level->next);
    return 0;
}

int dag_find_downstream(cgsched_client *client, const cgsched_options *selection, Ids *reached) {
    _cleanup_options_ cgsched_options *request = xoptions(selection);
    for (;;) {
        SearchLevel level = {.seen = *reached};
        int r = cgsched_graph_each(client, request, note_followers, &level);
        _cleanup_ids_ Ids next = level.next, fresh = {0};
        *reached = level.seen;
        ids_normalize(reached);
        ids_normalize(&next);
        IDS_FOREACH (id, &next)
            if (!ids_contains(reached, id))
                ids_add(&fresh, id);
        if (r < 0 || fresh.n == 0)
            return r;

        cgsched_options_free(request);
        request = xoptions(NULL);
        options_add_ids(request, "ids", &fresh);
    }
}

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

static Node node_of(const cgsched_record *task) {
    static const char *const keys[] = {"after", "inputs", "after_any", "after_fail"};
    Node node = {.batch = (TaskId)cgsched_record_int(task, "batch", 0)};
    ids_add(&node.ids, task_id(task));
    node.counts[task_state(task)] = 1;
    node_label(&node, task);
    for (Relation relation = 0; relation < ELEMENTSOF(keys); relation++) {
        record_ids(task, keys[relation], &node.sources[relation]);
        ids_normalize(&node.sources[relation]);
    }
    int64_t parent = cgsched_record_int(task, "parent", 0);
    if (parent > 0)
        ids_add(&node.sources[RELATION_PARENT], (TaskId)parent);
    return node;
}

static void node_absorb(Node *node, Node *other) {
    ids_add_all(&node->ids, &other->ids);
    for (State state = 0; state < STATE_COUNT; state++)
        node->counts[state] += other->counts[state];
    for (Relation relation = 0; relation < RELATION_COUNT; relation++) {
        ids_add_all(&node->sources[relation], &other->sources[relation]);
        ids_normalize(&node->sources[relation]);
    }
    node_clear(other);
}

static bool is_folded(const Node *node) {
    return node->ids.ranges[0].first != node_last(node);
}

static int add_task(const cgsched_record *task, void *userdata) {
    Dag *dag = userdata;
    VECTOR_PUSH(&dag->nodes, node_of(task));
    if (dag->unfolded)
        return 0;

    Node *last = &dag->nodes.items[dag->nodes.n - 1], *first = last;
    while (first > dag->nodes.items && first[-1].batch == last->batch)
        first--;
    if (is_folded(first) || last - first >= LARGEST_UNFOLDED)
        for (Node *node = first + 1; node <= last; node++, dag->nodes.n--)
            node_absorb(first, node);
    return 0;
}

/* Labels a sweep with the submit's name and command, in which the placeholders are still there. */
static void label_sweep(Node *node, cgsched_client *client) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    _cleanup_record_ cgsched_record *overview = NULL;
    options_add_ids(request, "ids", &node->ids);
    if (cgsched_overview(client, request, &overview) >= 0 &&
        cgsched_record_count(overview, "batches") > 0)
        node_label(node, cgsched_record_at(overview, "batches", 0));
}

int dag_load(Dag *dag, cgsched_client *client, const cgsched_options *selection) {
    static char *const fields[] = {"id",         "batch",  "state", "name",   "argv",
                                   "kind",       "actor",  "after", "inputs", "after_any",
                                   "after_fail", "parent", NULL};
    _cleanup_options_ cgsched_options *request = xoptions(selection);
    cgsched_options_set_strings(request, "fields", fields);
    int r = cgsched_list_each(client, request, add_task, dag);
    for (size_t i = 0; r >= 0 && i < dag->nodes.n; i++)
        if (is_folded(&dag->nodes.items[i]))
            label_sweep(&dag->nodes.items[i], client);
    return r;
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
