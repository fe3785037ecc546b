/* Prints the graph as a tree. Each node is drawn once, under its latest prerequisite, and a note
 * names its other prerequisites. */
#include "cli/output/dag.h"
#include "cli/output/facts.h"
#include "cli/output/format.h"
#include "cli/output/table.h"

#define DEEPEST 10 /* a longer chain goes on from the left margin */
#define RANGES_IN_NOTE 4

/* A node's place in the tree. Nodes are numbered from 1; 0 is both "none" and the invisible
 * root. */
typedef struct Branch {
    size_t parent, first_child, last_child, next;
    unsigned depth;
} Branch;

typedef struct Tree {
    const Dag *dag;
    Branch *branches;
    Table table;
    Buffer indent;
} Tree;

static size_t latest_within(const Dag *dag, const Ids *ids) {
    for (size_t i = ids->n; i-- > 0;) {
        size_t number = dag_rank(dag, ids->ranges[i].last);
        if (number > 0 && node_last(&dag->nodes.items[number - 1]) >= ids->ranges[i].first)
            return number;
    }
    return 0;
}

static void attach(Tree *tree, size_t number) {
    const Node *node = &tree->dag->nodes.items[number - 1];
    size_t above = 0;
    for (Relation relation = 0; relation < RELATION_COUNT; relation++) {
        size_t candidate = latest_within(tree->dag, &node->sources[relation]);
        if (candidate < number)
            above = MAX(above, candidate);
    }
    if (tree->branches[above].depth >= DEEPEST)
        above = 0;

    Branch *parent = &tree->branches[above];
    tree->branches[number] = (Branch){.parent = above, .depth = parent->depth + 1};
    if (parent->last_child)
        tree->branches[parent->last_child].next = number;
    else
        parent->first_child = number;
    parent->last_child = number;
}

/* Notes the node's prerequisites and parent, except where the tree's lines already show them. */
static void describe_sources(const Node *node, const Node *above, Buffer *note) {
    static const char *const phrases[RELATION_COUNT] = {"after",
                                                        "input",
                                                        "after any end of",
                                                        "only on a failure of",
                                                        "after the tree of",
                                                        "with a condition on",
                                                        "child of"};
    for (Relation relation = 0; relation < RELATION_COUNT; relation++) {
        const Ids *sources = &node->sources[relation];
        if (sources->n == 0 ||
            (relation <= RELATION_INPUT && above && ids_are_equal(sources, &above->ids)))
            continue;
        list_item(note, "%s ", phrases[relation]);
        ids_format(sources, RANGES_IN_NOTE, note);
    }
}

static void add_row(Tree *tree, size_t number, const char *joint) {
    const Node *node = &tree->dag->nodes.items[number - 1];
    size_t above = tree->branches[number].parent;
    _cleanup_buffer_ Buffer ids = {0}, state = {0}, note = {0};
    ids_format(&node->ids, 2, &ids);
    node_format_state(node, &state);
    describe_sources(node, above ? &tree->dag->nodes.items[above - 1] : NULL, &note);

    table_addf(&tree->table, COLOUR_NONE, "%s%s%s", buffer_string(&tree->indent), joint, ids.data);
    table_add(&tree->table, state_colour(node_state(node)), state.data);
    table_add(&tree->table, COLOUR_NONE, node->name);
    table_add(&tree->table, COLOUR_NONE, node->command);
    table_add(&tree->table, COLOUR_DIM, note.data);
}

static void add_branch(Tree *tree, size_t number) {
    /* Indexed by whether the terminal has UTF-8, then by whether a sibling follows. */
    static const char *const joints[2][2] = {{"`- ", "|- "}, {"└─ ", "├─ "}};
    static const char *const rails[2][2] = {{"   ", "|  "}, {"   ", "│  "}};
    const Branch *branch = &tree->branches[number];
    bool utf8 = terminal_is_utf8(), more = branch->next != 0;
    size_t indent = tree->indent.size;

    add_row(tree, number, branch->parent ? joints[utf8][more] : "");
    buffer_puts(&tree->indent, branch->parent ? rails[utf8][more] : "");
    for (size_t child = branch->first_child; child; child = tree->branches[child].next)
        add_branch(tree, child);
    buffer_truncate(&tree->indent, indent);
}

void dag_print_tree(const Dag *dag) {
    static const Column columns[] = {
        {.title = "ID"},
        {.title = "STATE"},
        {.title = "NAME", .optional = true, .shrinks = true},
        {.title = "COMMAND", .shrinks = true},
        {.title = "NOTE", .optional = true, .shrinks = true, .favoured = true},
    };
    _cleanup_free_ Branch *branches = xcalloc(dag->nodes.n + 1, sizeof(Branch));
    Tree tree = {.dag = dag, .branches = branches, .table = TABLE_OF(columns)};
    for (size_t number = 1; number <= dag->nodes.n; number++)
        attach(&tree, number);
    for (size_t root = branches[0].first_child; root; root = branches[root].next)
        add_branch(&tree, root);
    table_finish(&tree.table);
    buffer_clear(&tree.indent);
}
