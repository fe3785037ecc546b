#include "daemon/core/batch.h"

#include <search.h>

#include "daemon/core/actor.h"
#include "daemon/core/batch-quota.h"
#include "daemon/core/expansion.h"
#include "daemon/core/graph.h"
#include "daemon/core/key.h"
#include "daemon/core/policy.h"
#include "daemon/core/spec.h"
#include "daemon/core/subtree.h"
#include "daemon/core/task.h"

/* An id of 0 equals any other. Equal contents have several ids if a submit came while the batches
 * that had them were archived. */
static int compare_environments(const void *a, const void *b) {
    const Environment *x = a, *y = b;
    if (x->list.size != y->list.size)
        return CMP(x->list.size, y->list.size);
    int order = x->list.size == 0 ? 0 : memcmp(x->list.data, y->list.data, x->list.size);
    return order != 0 || x->id == 0 || y->id == 0 ? order : CMP(x->id, y->id);
}

/* An environment has come back with an archived batch, perhaps before its deletion was written. */
static void undo_drop(Dirty *dirty, uint64_t id) {
    for (size_t i = 0; i < dirty->dropped_environments.n; i++)
        if (dirty->dropped_environments.items[i] == id)
            dirty->dropped_environments.items[i] =
                dirty->dropped_environments.items[--dirty->dropped_environments.n];
}

Environment *environment_intern(Core *core, StringList list, uint64_t id) {
    const Environment wanted = {.id = id, .list = {.data = (char *)list.data, .size = list.size}};
    Environment **found = tfind(&wanted, &core->environments, compare_environments);
    Environment *environment = found ? *found : xnew(Environment);
    environment->refs++;
    if (found)
        return environment;

    if (id > 0)
        undo_drop(&core->dirty, id);
    environment->stored = id > 0;
    environment->id = id > 0 ? id : core->next_environment;
    core->next_environment = MAX(core->next_environment, environment->id + 1);
    buffer_append(&environment->list, list.data, list.size);
    if (environment->list.failed ||
        !tsearch(environment, &core->environments, compare_environments))
        out_of_memory();
    return environment;
}

void environment_unref(Core *core, Environment *environment) {
    if (!environment || --environment->refs > 0)
        return;
    if (environment->stored)
        VECTOR_PUSH(&core->dirty.dropped_environments, environment->id);
    debit_clear(&environment->memory);
    tdelete(environment, &core->environments, compare_environments);
    buffer_clear(&environment->list);
    free(environment);
}

static int read_rows(Batch *batch, const Dict *options) {
    int r = sweep_init(&batch->sweep, &batch->record, NULL);
    if (r < 0)
        return r;
    sweep_restore_symbols(&batch->sweep, &batch->record);

    _cleanup_ids_ Ids picks = {0};
    dict_get_ids(&batch->record, "picks", &picks);
    uint64_t n_rows = dict_get_uint(options, "replicas", MAX(batch->sweep.n_rows, 1));
    if (picks.n == 0)
        return batch->n_tasks == n_rows ? 0 : -EBADMSG;
    ids_normalize(&picks);
    if (ids_count(&picks) != batch->n_tasks || picks.ranges[0].first == 0 ||
        picks.ranges[picks.n - 1].last > n_rows)
        return -EBADMSG;

    uint32_t *row = batch->rows = xcalloc(batch->n_tasks, sizeof(uint32_t));
    IDS_FOREACH (pick, &picks)
        *row++ = (uint32_t)pick - 1;
    return 0;
}

static void read_options(Batch *batch, const Spec *spec) {
    batch->detached = spec->detach;
    batch->pure = spec->pure;
    batch->temporary = spec->temporary;
    batch->keyed = spec->key != NULL;
    batch->foreground = spec->foreground;
    batch->is_pool = spec->replicas > 0;
    batch->recurs = spec->every > 0;
    batch->notified = !spec->notify || batch->recurs; /* each run notifies */
    batch->max_failures = spec->max_failures ?: spec->fail_fast;
    batch->max_running = spec->max_running ?: (uint32_t)MIN(batch->sweep.max_running, UINT32_MAX);
}

Spec *batch_add_spec(Core *core, Batch *batch, const Dict *options) {
    Spec *spec = spec_new(core, batch, options);
    const Spec *first = batch->specs.items[0];
    spec->uses_slot = expansion_uses_slot(&batch->sweep, spec);
    batch->spec_bytes += spec_bytes(options->bytes.size);
    batch_charge(batch);
    if (batch->has_joined)
        spec->queue = core_queue(core, spec_queue_name(spec));
    _cleanup_buffer_ Buffer name = {0};
    batch->labels_vary |=
        !streq_or_null(spec->name, first->name) || !streq_or_null(spec->group, first->group) ||
        !streq(spec_queue_name(spec), spec_queue_name(first)) ||
        (spec->name && sweep_expand(&batch->sweep, 0, spec->name, SWEEP_PLAIN, &name));
    return spec;
}

static int compare_options(const void *a, const void *b) {
    const Buffer *x = &((const Dict *)a)->bytes, *y = &((const Dict *)b)->bytes;
    return CMP(x->size, y->size) ?: memcmp(buffer_string(x), buffer_string(y), x->size);
}

Spec *batch_find_spec(Batch *batch, const Dict *options) {
    for (; batch->n_indexed_specs < batch->specs.n; batch->n_indexed_specs++)
        if (!tsearch(&batch->specs.items[batch->n_indexed_specs]->options, &batch->spec_index,
                     compare_options))
            out_of_memory();
    Dict **found = tfind(options, &batch->spec_index, compare_options);
    return found ? container_of(*found, Spec, options) : NULL;
}

static void keep_options(_unused_ void *options) {
}

void batch_discard(Core *core, Batch *batch) {
    tdestroy(batch->spec_index, keep_options);
    for (size_t i = 0; i < batch->specs.n; i++)
        spec_free(core, batch->specs.items[i]);
    sweep_clear(&batch->sweep);
    dict_clear(&batch->record);
    free(batch->credentials.groups);
    free(batch->edges.items);
    free(batch->conditions.items);
    free(batch->specs.items);
    free(batch->rows);
    free(batch->slots.items);
    free(batch->tasks);
    free(batch);
}

int batch_build(Core *core, const BatchPlan *plan, Batch **ret) {
    Batch *batch = xnew(Batch);
    *batch = (Batch){.first = plan->first,
                     .n_tasks = plan->n_tasks,
                     .submitted_at = plan->submitted_at,
                     .parent = plan->parent,
                     .depth = plan->depth,
                     .stdio = {-1, -1, -1}};
    dict_assign(&batch->record, plan->record);
    must(dict_status(&batch->record));
    if (read_rows(batch, plan->options) < 0) {
        batch_discard(core, batch);
        return -EBADMSG;
    }

    batch->credentials = plan->credentials;
    batch->credentials.groups = xcalloc(plan->credentials.n_groups, sizeof(gid_t));
    for (size_t i = 0; i < plan->credentials.n_groups; i++)
        batch->credentials.groups[i] = plan->credentials.groups[i];
    list_init(&batch->dependents);
    read_options(batch, batch_add_spec(core, batch, plan->options));
    *ret = batch;
    return 0;
}

void batch_join_parent(Core *core, Batch *batch) {
    if (batch->parent == 0)
        return;
    Task *parent = core_find(core, batch->parent);
    list_remove(&batch->sibling);
    list_append(parent ? &task_extra(parent)->children : &core->orphans, &batch->sibling);
    if (parent && !batch->detached && !batch->parent_batch) {
        batch->parent_batch = task_batch(parent);
        batch->parent_batch->n_referrers++;
        subtree_review(core, batch);
    }
}

void batch_join(Core *core, Batch *batch) {
    batch->owner = core_owner(core, batch->credentials.uid);
    owner_join_groups(core, batch->owner, &batch->credentials);
    for (size_t i = 0; i < batch->specs.n; i++)
        batch->specs.items[i]->queue = core_queue(core, spec_queue_name(batch->specs.items[i]));
    batch->has_joined = true;
    batch->owner->ledger.used[QUOTA_TASKS] += batch_n_unfinished(batch);
    for (State state = 0; state < STATE_COUNT; state++)
        core->n_in[state] += batch->n_in[state];
    batch_join_parent(core, batch);
    if (batch_is_forgotten(batch))
        core->n_forgotten_batches++;
    else
        graph_connect(core, batch);
    keys_add(core, batch);
    batch_charge_joined(batch);
}

Task *core_reserve_tasks(Core *core, Task *tasks, uint64_t n) {
    core->n_reserved_tasks = n;
    return TAKE(core->reserved_tasks, tasks);
}

int batch_new(Core *core, const BatchPlan *plan, Batch **ret) {
    Batch *batch;
    if (plan->first < core->next_id || batch_build(core, plan, &batch) < 0)
        return -EBADMSG;

    Spec *spec = batch->specs.items[0];
    batch->tasks = core->n_reserved_tasks == batch->n_tasks ? core_reserve_tasks(core, NULL, 0)
                                                            : xcalloc(batch->n_tasks, sizeof(Task));
    BATCH_FOREACH (task, batch)
        *task = (Task){.spec = spec, .outcome.exit_code = -1, .held = spec->hold};
    batch->n_in[STATE_WAITING] = batch->n_tasks;
    batch->environment = plan->environment;
    batch->environment->refs++;

    batch_join(core, batch);
    list_append(&core->unfinished, &batch->link);
    VECTOR_PUSH(&core->batches, batch);
    core->next_id = batch_last(batch) + 1;
    if (batch->is_pool && !spec->is_pool_worker)
        actor_new(core, batch);
    *ret = batch;
    return 0;
}

void batch_free(Core *core, Batch *batch) {
    batch_uncharge(batch);
    debit_clear(&batch->unstored);
    keys_remove(core, batch);
    graph_disconnect(core, batch);
    subtree_leave(core, batch);
    for (uint32_t i = 0; batch->has_extras && i < batch->n_tasks; i++)
        task_free_extra(core, &batch->tasks[i]);
    actor_free(core, batch->actor);
    if (batch->parent_batch)
        batch_unref(core, batch->parent_batch);

    batch->owner->ledger.used[QUOTA_TASKS] -= batch_n_unfinished(batch);
    for (State state = 0; state < STATE_COUNT; state++)
        core->n_in[state] -= batch->n_in[state];
    core->n_forgotten_batches -= batch_is_forgotten(batch);
    environment_unref(core, batch->environment);
    batch_unlist_idle(core, batch);
    list_remove(&batch->sibling);
    list_remove(&batch->dirty);
    list_remove(&batch->review);
    list_remove(&batch->droppable);
    list_remove(&batch->link);
    batch_discard(core, batch);
}

static int compare_positions(const void *a, const void *b) {
    return CMP(*(const size_t *)a, *(const size_t *)b);
}

/* However many there are, each of the others moves once. */
void batches_take_out(Core *core, const Batches *batches) {
    Batches *all = &core->batches;
    _cleanup_free_ size_t *positions = xcalloc(batches->n + 1, sizeof(size_t));
    for (size_t i = 0; i < batches->n; i++)
        positions[i] = core_batch_position(core, batches->items[i]->first);
    positions[batches->n] = all->n;
    qsort(positions, batches->n, sizeof(size_t), compare_positions);
    for (size_t i = 0; i < batches->n; i++)
        memmove(all->items + positions[i] - i, all->items + positions[i] + 1,
                (positions[i + 1] - positions[i] - 1) * sizeof(Batch *));
    all->n -= batches->n;
}

void batches_put_in(Core *core, const Batches *batches) {
    Batches *all = &core->batches;
    _cleanup_free_ size_t *positions = xcalloc(batches->n + 1, sizeof(size_t));
    for (size_t i = 0; i < batches->n; i++)
        positions[i] = core_batch_position(core, batches->items[i]->first);
    positions[batches->n] = all->n;
    all->n += batches->n;
    must(array_reserve(&all->items, &all->capacity, all->n, sizeof(Batch *)));
    for (size_t i = batches->n; i-- > 0;) {
        memmove(all->items + positions[i] + i + 1, all->items + positions[i],
                (positions[i + 1] - positions[i]) * sizeof(Batch *));
        all->items[positions[i] + i] = batches->items[i];
    }
}

void batch_drop(Core *core, Batch *batch) {
    ids_add_range(&core->dirty.dropped_batches, batch->first, batch_last(batch));
    if (core->dirty.dropped_batches.failed)
        out_of_memory();
    core->store_shrank = true;
    core->dirty.settings = true; /* next_id may no longer follow from the batches */
    batch_free(core, batch);
}

void batches_drop_unreferenced(Core *core) {
    if (core->archive_is_being_read || list_is_empty(&core->droppable))
        return;
    /* Releasing a parent batch may add it to this list. */
    _cleanup_vector_ Batches dropped = {0};
    LIST_DRAIN (batch, &core->droppable, Batch, droppable) {
        if (!batch_is_droppable(batch))
            continue;
        if (batch->parent_batch)
            batch_unref(core, TAKE_PTR(batch->parent_batch));
        VECTOR_PUSH(&dropped, batch);
    }
    batches_take_out(core, &dropped);
    for (size_t i = 0; i < dropped.n; i++)
        batch_drop(core, dropped.items[i]);
}
