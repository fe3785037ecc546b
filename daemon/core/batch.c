#include "daemon/core/batch.h"

#include <search.h>

#include "daemon/core/actor.h"
#include "daemon/core/graph.h"
#include "daemon/core/key.h"
#include "daemon/core/spec.h"
#include "daemon/core/task.h"

static int compare_environments(const void *a, const void *b) {
    const Buffer *x = &((const Environment *)a)->list, *y = &((const Environment *)b)->list;
    if (x->size != y->size)
        return CMP(x->size, y->size);
    return x->size == 0 ? 0 : memcmp(x->data, y->data, x->size);
}

Environment *environment_intern(Core *core, StringList list, uint64_t id) {
    const Environment wanted = {.list = {.data = (char *)list.data, .size = list.size}};
    Environment **found = tfind(&wanted, &core->environments, compare_environments);
    Environment *environment = found ? *found : xnew(Environment);
    environment->refs++;
    if (found)
        return environment;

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
    tdelete(environment, &core->environments, compare_environments);
    buffer_clear(&environment->list);
    free(environment);
}

static int read_rows(Batch *batch, const Dict *options) {
    int r = sweep_init(&batch->sweep, &batch->record, NULL);
    if (r < 0)
        return r;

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

static void read_options(Batch *batch, const Dict *options) {
    batch->detached = dict_get_bool(options, "detach");
    batch->pure = dict_get_bool(options, "pure");
    batch->foreground = dict_get_bool(options, "foreground");
    batch->is_pool = dict_has(options, "replicas");
    batch->notified = !dict_has(options, "notify");
    batch->max_failures =
        (uint32_t)dict_get_uint(options, "max-failures", dict_get_bool(options, "fail-fast"));
    batch->max_running =
        (uint32_t)dict_get_uint(options, "max-running", MIN(batch->sweep.max_running, UINT32_MAX));
}

static void add_tasks(Core *core, Batch *batch, Spec *spec) {
    batch->tasks = xcalloc(batch->n_tasks, sizeof(Task));
    bool held = dict_get_bool(&spec->options, "hold");
    BATCH_FOREACH (task, batch)
        *task = (Task){.spec = spec, .outcome.exit_code = -1, .held = held};

    batch->n_in[STATE_WAITING] = batch->n_tasks;
    core->n_in[STATE_WAITING] += batch->n_tasks;
    batch->owner->n_unfinished += batch->n_tasks;
    list_append(&core->unfinished, &batch->link);
}

static void free_contents(Batch *batch) {
    sweep_clear(&batch->sweep);
    dict_clear(&batch->record);
    free(batch->credentials.groups);
    free(batch->specs.items);
    free(batch->rows);
    free(batch->tasks);
    free(batch);
}

int batch_new(Core *core, const BatchPlan *plan, Batch **ret) {
    Batch *batch = xnew(Batch);
    *batch = (Batch){.first = plan->first, .n_tasks = plan->n_tasks, .stdio = {-1, -1, -1}};
    dict_assign(&batch->record, plan->record);
    must(dict_status(&batch->record));
    if (plan->first < core->next_id || read_rows(batch, plan->options) < 0) {
        free_contents(batch);
        return -EBADMSG;
    }

    batch->owner = core_owner(core, plan->credentials.uid);
    batch->credentials = plan->credentials;
    batch->credentials.groups = xcalloc(plan->credentials.n_groups, sizeof(gid_t));
    for (size_t i = 0; i < plan->credentials.n_groups; i++)
        batch->credentials.groups[i] = plan->credentials.groups[i];
    batch->submitted_at = plan->submitted_at;
    batch->environment = plan->environment;
    batch->environment->refs++;
    batch->parent = plan->parent;
    batch->depth = plan->depth;
    list_init(&batch->dependents);
    read_options(batch, plan->options);
    add_tasks(core, batch, spec_new(core, batch, plan->options));

    Task *parent = plan->parent ? core_find(core, plan->parent) : NULL;
    if (parent)
        list_append(&task_extra(parent)->children, &batch->sibling);
    if (parent && !batch->detached) {
        batch->parent_batch = task_batch(parent);
        batch->parent_batch->n_referrers++;
    }
    graph_connect(core, batch);
    VECTOR_PUSH(&core->batches, batch);
    core->next_id = batch_last(batch) + 1;
    keys_add(core, batch);
    if (batch->is_pool)
        actor_new(core, batch);

    *ret = batch;
    return 0;
}

void batch_free(Core *core, Batch *batch) {
    keys_remove(core, batch);
    graph_disconnect(core, batch);
    BATCH_FOREACH (task, batch)
        task_free_extra(core, task);
    for (size_t i = 0; i < batch->specs.n; i++)
        spec_free(core, batch->specs.items[i]);
    actor_free(core, batch->actor);
    if (batch->parent_batch)
        batch_unref(core, batch->parent_batch);

    batch->owner->n_unfinished -= batch_n_unfinished(batch);
    for (State state = 0; state < STATE_COUNT; state++)
        core->n_in[state] -= batch->n_in[state];
    environment_unref(core, batch->environment);
    list_remove(&batch->sibling);
    list_remove(&batch->dirty);
    list_remove(&batch->review);
    list_remove(&batch->droppable);
    list_remove(&batch->link);
    free_contents(batch);
}

/* However many are dropped, core->batches is compacted in one pass. */
void batches_drop_unreferenced(Core *core) {
    size_t n_kept = core->batches.n;

    /* Releasing a parent batch may add it to this list. */
    LIST_DRAIN (batch, &core->droppable, Batch, droppable) {
        if (!batch_is_unreferenced(batch))
            continue;
        if (batch->parent_batch)
            batch_unref(core, TAKE_PTR(batch->parent_batch));
        n_kept = MIN(n_kept, core_batch_position(core, batch->first));
    }

    for (size_t i = n_kept; i < core->batches.n; i++) {
        Batch *batch = core->batches.items[i];
        if (!batch_is_unreferenced(batch)) {
            core->batches.items[n_kept++] = batch;
            continue;
        }
        VECTOR_PUSH(&core->dirty.dropped_batches, (IdRange){batch->first, batch_last(batch)});
        batch_free(core, batch);
        core->dirty.settings = true; /* next_id may no longer follow from the batches */
    }
    core->batches.n = n_kept;
}
