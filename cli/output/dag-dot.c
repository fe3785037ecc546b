/* The graph in Graphviz's language. A node is named by its first id. */
#include "cli/output/dag.h"
#include "cli/output/excerpt.h"

#define LABEL_COLUMNS 40

/* Graphviz reads both backslashes and HTML entities in a label. */
static void print_label_line(const char *text) {
    _cleanup_free_ char *shown = text_excerpt(text, LABEL_COLUMNS);
    for (const char *p = shown; *p; p++)
        if (*p == '&')
            fputs("&amp;", stdout);
        else
            printf("%s%c", *p == '"' || *p == '\\' ? "\\" : "", *p);
}

static void print_node(const Node *node) {
    static const char *const fills[STATE_COUNT] = {
        [STATE_WAITING] = "#ffffff", [STATE_READY] = "#fdf3c8",      [STATE_RUNNING] = "#c9e6f7",
        [STATE_PAUSED] = "#ead9f5",  [STATE_CANCELLING] = "#ead9f5", [STATE_DONE] = "#d3eed3",
        [STATE_FAILED] = "#f7c9c9",  [STATE_CANCELLED] = "#e3e3e3",
    };
    _cleanup_buffer_ Buffer heading = {0};
    ids_format(&node->ids, 2, &heading);
    buffer_puts(&heading, ": ");
    node_format_state(node, &heading);

    printf("    %" PRIu64 " [label=\"", node->ids.ranges[0].first);
    print_label_line(*node->name ? node->name : node->command);
    printf("\\n%s\", fillcolor=\"%s\"];\n", heading.data, fills[node_state(node)]);
}

static void print_edges(const Dag *dag, const Node *node, Relation relation) {
    static const char *const styles[RELATION_COUNT] = {
        [RELATION_AFTER] = "",
        [RELATION_INPUT] = " [style=bold]",
        [RELATION_AFTER_ANY] = " [style=dashed, label=\"any\"]",
        [RELATION_AFTER_FAIL] = " [style=dashed, label=\"fail\", color=\"#c03030\"]",
        [RELATION_AFTER_TREE] = " [label=\"tree\"]",
        [RELATION_WHEN] = " [style=dashed, label=\"when\"]",
        [RELATION_PARENT] = " [style=dotted, label=\"child\"]",
    };
    const Ids *sources = &node->sources[relation];
    size_t next = 0; /* several ranges can lie in one node */
    for (size_t i = 0; i < sources->n; i++) {
        size_t first = dag_rank(dag, sources->ranges[i].first);
        if (first > 0 && node_last(&dag->nodes.items[first - 1]) >= sources->ranges[i].first)
            first--;
        size_t end = dag_rank(dag, sources->ranges[i].last);
        for (next = MAX(next, first); next < end; next++)
            printf("    %" PRIu64 " -> %" PRIu64 "%s;\n",
                   dag->nodes.items[next].ids.ranges[0].first, node->ids.ranges[0].first,
                   styles[relation]);
    }
}

void dag_print_dot(const Dag *dag) {
    puts("digraph cgsched {\n"
         "    rankdir=LR;\n"
         "    node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\"];\n"
         "    edge [fontname=\"sans-serif\", fontsize=10];");
    for (size_t i = 0; i < dag->nodes.n; i++) {
        print_node(&dag->nodes.items[i]);
        for (Relation relation = 0; relation < RELATION_COUNT; relation++)
            print_edges(dag, &dag->nodes.items[i], relation);
    }
    puts("}");
}
