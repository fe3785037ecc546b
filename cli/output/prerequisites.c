/* Each page of tasks is listed without prerequisites, and a second request reads them. Tasks of one
 * submit differ only by --after-each and --input-each, which give each task a source of its own. So
 * of a long run of one submit's tasks a few samples are read first, and may stand for the rest. */
#include "cli/output/prerequisites.h"

#include "cli/output/format.h"

#define SHORTEST_SAMPLED_RUN 16
#define MANY_PREREQUISITES 256

typedef struct Item {
    const cgsched_record *task;
    TaskId id, batch;
    bool is_read;
    Prerequisites prerequisites;
} Item;

typedef struct Page {
    cgsched_record *reply;
    VECTOR(Item) items; /* by id */
} Page;

static void page_clear(Page *page) {
    for (size_t i = 0; i < page->items.n; i++)
        for (PrerequisiteKind kind = 0; kind < PREREQUISITE_KIND_COUNT; kind++)
            ids_clear(&page->items.items[i].prerequisites.of[kind]);
    VECTOR_CLEAR(&page->items);
    cgsched_record_free(page->reply);
}

static int compare_with_item(const void *id, const void *item) {
    return CMP(*(const TaskId *)id, ((const Item *)item)->id);
}

/* The first keys are in the order of PrerequisiteKind. */
static char *const fields[] = {"after",      "inputs",     "after_any", "after_fail",
                               "after_tree", "after_when", "id",        NULL};

static int take_prerequisites(const cgsched_record *task, void *userdata) {
    Page *page = userdata;
    Item *item = bsearch(&(TaskId){task_id(task)}, page->items.items, page->items.n, sizeof(Item),
                         compare_with_item);
    for (PrerequisiteKind kind = 0; item && kind < PREREQUISITE_KIND_COUNT; kind++) {
        record_ids(task, fields[kind], &item->prerequisites.of[kind]);
        ids_normalize(&item->prerequisites.of[kind]);
    }
    return 0;
}

/* Returns the index after the run of one submit's tasks that begins at `start`. */
static size_t run_end(const Page *page, size_t start) {
    size_t end = start + 1;
    while (end < page->items.n && page->items.items[end].batch == page->items.items[start].batch)
        end++;
    return end;
}

/* The samples are the first two tasks, the middle one and the last. */
static bool is_sample(size_t index, size_t length) {
    return length < SHORTEST_SAMPLED_RUN || index <= 1 || index == length / 2 ||
           index == length - 1;
}

static bool samples_agree(const Item *run, size_t length) {
    for (size_t i = 1; i < length; i++)
        for (PrerequisiteKind kind = 0; run[i].is_read && kind < PREREQUISITE_KIND_COUNT; kind++)
            if (!ids_are_equal(&run[0].prerequisites.of[kind], &run[i].prerequisites.of[kind]))
                return false;
    return true;
}

/* Samples can agree by chance, if --after-each repeats a source or overlaps with --after, and a
 * record does not tell the two apart. So they are trusted only where reading every task is costly,
 * or where they have no prerequisite at all. */
static bool samples_suffice(const Item *run, size_t length) {
    uint64_t n = 0;
    for (PrerequisiteKind kind = 0; kind < PREREQUISITE_KIND_COUNT; kind++)
        n += ids_count(&run[0].prerequisites.of[kind]);
    return (n == 0 || n >= MANY_PREREQUISITES) && samples_agree(run, length);
}

/* Reads the prerequisites of the samples, or else of the tasks that the samples cannot stand for.
 */
static int read_prerequisites(cgsched_client *client, Page *page, bool of_samples) {
    _cleanup_ids_ Ids wanted = {0};
    for (size_t start = 0, end; start < page->items.n; start = end) {
        end = run_end(page, start);
        Item *run = &page->items.items[start];
        if (!of_samples && samples_suffice(run, end - start))
            continue;
        for (size_t i = 0; i < end - start; i++)
            if (is_sample(i, end - start) == of_samples) {
                ids_add(&wanted, run[i].id);
                run[i].is_read = true;
            }
    }
    if (wanted.n == 0)
        return 0;

    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    options_add_ids(request, "ids", &wanted);
    cgsched_options_set_strings(request, "fields", fields);
    return cgsched_list_each(client, request, take_prerequisites, page);
}

static void hand_over(const Page *page, PrerequisiteHandler *handler, void *userdata) {
    for (size_t start = 0, end; start < page->items.n; start = end) {
        end = run_end(page, start);
        const Item *run = &page->items.items[start];
        bool alike = samples_agree(run, end - start);
        for (size_t i = 0; i < end - start; i++)
            handler(run[i].task, &run[alike ? 0 : i].prerequisites, alike && i > 0, userdata);
    }
}

int list_with_prerequisites(cgsched_client *client, const cgsched_options *request,
                            PrerequisiteHandler *handler, void *userdata) {
    _cleanup_options_ cgsched_options *rest = xoptions(request);
    for (;;) {
        _cleanup_(page_clear) Page page = {0};
        int r = cgsched_list(client, rest, &page.reply);
        if (r < 0)
            return r;
        const cgsched_record *task;
        for (size_t i = 0; (task = cgsched_record_at(page.reply, "tasks", i)); i++)
            VECTOR_PUSH(&page.items, (Item){.task = task,
                                            .id = task_id(task),
                                            .batch = (TaskId)cgsched_record_int(task, "batch", 0)});

        r = read_prerequisites(client, &page, true);
        if (r >= 0)
            r = read_prerequisites(client, &page, false);
        if (r == -ENOENT) /* a task was cleaned after it was listed, so list the page again */
            continue;
        if (r < 0)
            return r;
        hand_over(&page, handler, userdata);

        int64_t next = cgsched_record_int(page.reply, "next", -1);
        if (next < 0)
            return 0;
        cgsched_options_set_int(rest, "from", next);
    }
}
