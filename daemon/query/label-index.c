#include "daemon/query/label-index.h"

#include "daemon/core/expansion.h"

/* Sorting costs about as much as this many searches without an index. */
#define USES_WITHOUT_INDEX 4

void label_index_clear(LabelIndex *index) {
    LabelList *lists[] = {&index->names, &index->groups};
    for (size_t i = 0; i < ELEMENTSOF(lists); i++) {
        buffer_clear(&lists[i]->texts);
        VECTOR_CLEAR(&lists[i]->entries);
    }
}

static void add_entry(LabelList *list, const Task *task, bool by_name, IdRange range) {
    size_t at = list->texts.size;
    if (by_name ? !task_expand(task, "name", &list->texts) : !task->spec->group)
        return;
    string_list_add(&list->texts, by_name ? "" : task->spec->group);
    VECTOR_PUSH(&list->entries, (Labelled){at, range});
}

static int compare_entries(const void *a, const void *b, void *texts) {
    return strcmp((char *)texts + ((const Labelled *)a)->label,
                  (char *)texts + ((const Labelled *)b)->label);
}

static void build(LabelList *list, const Core *core, bool by_name) {
    LIST_FOREACH (batch, &core->unfinished, Batch, link) {
        if (!batch->labels_vary) {
            add_entry(list, batch->tasks, by_name, batch_range(batch));
            continue;
        }
        BATCH_FOREACH (task, batch)
            if (!task_has_ended(task))
                add_entry(list, task, by_name, (IdRange){task_id(task), task_id(task)});
    }
    must(buffer_status(&list->texts));
    if (list->entries.n > 1)
        qsort_r(list->entries.items, list->entries.n, sizeof(Labelled), compare_entries,
                list->texts.data);
}

/* Appends the entries whose first `size` bytes are those of `text`. */
static void find_prefix(const LabelList *list, const char *text, size_t size, const Ids *within,
                        Ids *ids) {
    if (list->entries.n == 0)
        return;
    const Labelled *low = list->entries.items, *end = low + list->entries.n;
    for (const Labelled *high = end; low < high;) {
        const Labelled *middle = low + (high - low) / 2;
        if (strncmp(list->texts.data + middle->label, text, size) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < end && strncmp(list->texts.data + low->label, text, size) == 0; low++)
        ids_add_within(ids, within, low->range);
}

void label_index_select(LabelIndex *index, const Core *core, const Selector *selector, Ids *ids) {
    /* Of a pattern, only what comes before its first special character narrows the search. */
    const char *name = selector->name ?: "";
    size_t literal = strcspn(name, "*?[\\");
    bool by_name = literal > 0;
    LabelList *list = by_name ? &index->names : selector->group ? &index->groups : NULL;
    if (!list || list->n_uses++ < USES_WITHOUT_INDEX) {
        core_select(core, selector, &selector->ids, ids);
        return;
    }
    if (list->n_uses == USES_WITHOUT_INDEX + 1)
        build(list, core, by_name);

    _cleanup_ids_ Ids candidates = {0};
    if (by_name)
        find_prefix(list, name, literal + !name[literal], &selector->ids, &candidates);
    else
        find_prefix(list, selector->group, strlen(selector->group) + 1, &selector->ids,
                    &candidates);
    ids_normalize(&candidates);
    core_select(core, selector, &candidates, ids);
}
