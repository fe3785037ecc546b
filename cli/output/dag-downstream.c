/* Finds what follows from a selection. A task's followers, its dependents and children, have higher
 * ids than it has, so one pass in the order of ids finds them all. The pass reads ahead, as a long
 * chain would otherwise take a request for each link. */
#include "base/heap.h"
#include "cli/output/dag.h"
#include "cli/output/format.h"

/* A request reads this many tasks for each one that the previous request reached. */
#define READ_AHEAD 16
#define MOST_READ 500

typedef struct Pending {
    HeapNode node;
    IdRange range;
} Pending;

typedef struct Search {
    Ids *reached;
    Heap pending;   /* followers that the pass has not come to, with the lowest on top */
    TaskId covered; /* the highest id in the ranges that were taken from `pending` */
    Ids previous;   /* the followers of the task that was reached last */
    Ids followers;  /* of the selected tasks */
    size_t n_merged;
} Search;

static Pending *pending_of(const HeapNode *node) {
    return node ? container_of(node, Pending, node) : NULL;
}

static bool begins_before(const HeapNode *a, const HeapNode *b) {
    return pending_of(a)->range.first < pending_of(b)->range.first;
}

static void add_pending(Search *search, IdRange range) {
    Pending *pending = xnew(Pending);
    pending->range = range;
    heap_put(&search->pending, &pending->node);
}

/* Whether a task follows from the selection. Call it with rising ids. */
static bool is_follower(Search *search, TaskId id) {
    for (Pending *top; (top = pending_of(heap_top(&search->pending))) && top->range.first <= id;) {
        search->covered = MAX(search->covered, top->range.last);
        heap_remove(&search->pending, &top->node);
        free(top);
    }
    return id <= search->covered;
}

static void search_clear(Search *search) {
    is_follower(search, TASK_ID_MAX);
    heap_clear(&search->pending);
    ids_clear(&search->previous);
    ids_clear(&search->followers);
}

/* Notes a task as reached, and puts its followers in `previous`. Returns false if they were there
 * already, as for most tasks of a sweep. */
static bool reach(Search *search, const cgsched_record *task) {
    _cleanup_ids_ Ids followers = {0};
    ids_add(search->reached, task_id(task));
    record_ids(task, "dependents", &followers);
    record_ids(task, "children", &followers);
    if (ids_are_equal(&followers, &search->previous))
        return false;
    ids_clear(&search->previous);
    search->previous = TAKE(followers, (Ids){0});
    return true;
}

static int take_selected(const cgsched_record *task, void *userdata) {
    Search *search = userdata;
    if (reach(search, task))
        ids_gather(&search->followers, &search->previous, &search->n_merged);
    return 0;
}

/* Begins the pass with the followers that are not selected themselves. */
static void begin_pass(Search *search) {
    _cleanup_ids_ Ids fresh = {0};
    ids_normalize(&search->followers);
    IDS_FOREACH (id, &search->followers)
        if (!ids_contains(search->reached, id))
            ids_add(&fresh, id);
    for (size_t i = 0; i < fresh.n; i++)
        add_pending(search, fresh.ranges[i]);
}

/* Returns how many of the page's tasks were reached. */
static int64_t take_page(Search *search, const cgsched_record *page) {
    int64_t n = 0;
    const cgsched_record *task;
    for (size_t i = 0; (task = cgsched_record_at(page, "tasks", i)); i++) {
        if (!is_follower(search, task_id(task)))
            continue;
        n++;
        if (reach(search, task))
            for (size_t k = 0; k < search->previous.n; k++)
                add_pending(search, search->previous.ranges[k]);
    }
    return n;
}

/* The first follower from `id` on, or 0. */
static TaskId next_follower(Search *search, TaskId id) {
    if (is_follower(search, id))
        return id;
    const Pending *top = pending_of(heap_top(&search->pending));
    return top ? top->range.first : 0;
}

int dag_find_downstream(cgsched_client *client, const cgsched_options *selection, Ids *reached) {
    _cleanup_(search_clear) Search search = {.reached = reached, .pending.before = begins_before};
    int r = cgsched_graph_each(client, selection, take_selected, &search);
    if (r < 0)
        return r;
    begin_pass(&search);

    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    int64_t n_reached = 1;
    for (TaskId from = 1; from > 0 && (from = next_follower(&search, from)) > 0;) {
        _cleanup_record_ cgsched_record *page = NULL;
        cgsched_options_set_int(request, "from", (int64_t)from);
        cgsched_options_set_int(request, "limit", MIN(n_reached * READ_AHEAD, MOST_READ));
        if ((r = cgsched_graph(client, request, &page)) < 0)
            return r;
        n_reached = take_page(&search, page) ?: 1;
        from = (TaskId)cgsched_record_int(page, "next", 0);
    }
    ids_normalize(reached);
    return 0;
}
