/* `cgsched dag`: draws the dependency graph. */
#include "cli/output/dag.h"
#include "cli/args/flags.h"
#include "cli/output/format.h"
#include "cli/output/message.h"

/* The request for each page of tasks repeats the selection, so scattered ids are read in parts. */
#define RANGES_IN_PART 250

static int print_dependents(const cgsched_record *task, void *userdata) {
    bool *started = userdata;
    _cleanup_ids_ Ids dependents = {0};
    const char *separator = "";
    record_ids(task, "dependents", &dependents);
    ids_normalize(&dependents);

    printf("%s\n\"%" PRIu64 "\": [", TAKE(*started, true) ? "," : "{", task_id(task));
    IDS_FOREACH (id, &dependents)
        printf("%s%" PRIu64, TAKE(separator, ", "), id);
    putchar(']');
    return ferror(stdout);
}

/* What is drawn: a selection, or else the ids that were found from one. */
typedef struct Parts {
    const cgsched_options *selection;
    Ids ids;
} Parts;

static size_t count_parts(const Parts *parts) {
    return MAX((parts->ids.n + RANGES_IN_PART - 1) / RANGES_IN_PART, 1);
}

static cgsched_options *select_part(const Parts *parts, size_t index) {
    if (parts->ids.n == 0)
        return xoptions(parts->selection);
    cgsched_options *selection = xoptions(NULL);
    size_t start = index * RANGES_IN_PART;
    options_add_ids(selection, "ids",
                    &(Ids){.ranges = parts->ids.ranges + start,
                           .n = MIN(parts->ids.n - start, RANGES_IN_PART)});
    return selection;
}

static int print_json(cgsched_client *client, const Parts *parts) {
    bool started = false;
    int r = 0;
    for (size_t i = 0; r == 0 && i < count_parts(parts); i++) {
        _cleanup_options_ cgsched_options *selection = select_part(parts, i);
        r = cgsched_graph_each(client, selection, print_dependents, &started);
    }
    if (r >= 0)
        puts(started ? "\n}" : "{}");
    return r;
}

static int print_graph(const Invocation *invocation, const Parts *parts) {
    if (invocation->json)
        return print_json(invocation->client, parts);

    _cleanup_(dag_clear) Dag dag = {.unfolded = flag_given(invocation, "unfold")};
    for (size_t i = 0; i < count_parts(parts); i++) {
        _cleanup_options_ cgsched_options *selection = select_part(parts, i);
        int r = dag_add(&dag, invocation->client, selection);
        if (r < 0)
            return r;
    }
    dag_finish(&dag, invocation->client);

    if (flag_given(invocation, "dot"))
        dag_print_dot(&dag);
    else if (dag.nodes.n > 0)
        dag_print_tree(&dag);
    else
        message("there are no %stasks", invocation_has_selection(invocation) ? "such " : "");
    return 0;
}

static int run_dag(Invocation *invocation) {
    if (invocation->json && flag_given(invocation, "dot"))
        return usage_error("--dot and --json exclude each other");

    Parts parts = {.selection = invocation->request};
    int r = 0;
    if (invocation_has_selection(invocation))
        r = dag_find_downstream(invocation->client, invocation->request, &parts.ids);
    if (r >= 0)
        r = print_graph(invocation, &parts);
    ids_clear(&parts.ids);
    return r < 0 ? client_error(invocation->client, r) : EXIT_SUCCESS;
}

static const FlagGroup dag_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            SWITCH("dot", 0, "print it for Graphviz", .local = true),
            SWITCH("unfold", 0, "draw each task of a sweep", .local = true),
            {0},
        },
};

COMMAND(dag) = {
    .name = "dag",
    .section = SECTION_WATCH,
    .summary = "Draw which tasks follow which",
    .description = "With a selection it draws those tasks and all that follows from them. A sweep "
                   "is one node. The JSON maps each id to the ids of its dependents.",
    .usage = "[IDS]",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .groups = {&dag_flags, &selection_flags},
    .examples = {{"cgsched dag 7", "task 7, and what cannot go on without it"},
                 {"cgsched dag --dot | dot -Tsvg > graph.svg", NULL}},
    .other_names = {"graph", "tree"},
    .run = run_dag,
};
