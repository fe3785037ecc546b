#include "daemon/core/key.h"

#include <search.h>
#include <xxhash.h>

#include "daemon/core/expansion.h"
#include "daemon/core/work.h"

typedef struct Key {
    uid_t uid;
    char *text;
    /* The tasks in memory that were submitted with it. There are others if one had failed, and a
     * retry can bring any of them back. */
    Task *task;
    Tasks others;
    uint64_t row; /* only while a submit is checked against itself */
} Key;

#define BYTES_PER_KEY (sizeof(Key) + 64) /* with its node in the tree, but without its text */

static int compare_keys(const void *a, const void *b) {
    const Key *x = a, *y = b;
    return x->uid != y->uid ? CMP(x->uid, y->uid) : strcmp(x->text, y->text);
}

static void key_free(void *key) {
    free(((Key *)key)->text);
    VECTOR_CLEAR(&((Key *)key)->others);
    free(key);
}

/* A sweep's key without a placeholder names the whole sweep, so each row gets its index added. */
static char *key_of_row(const Sweep *sweep, uint64_t row, const char *key) {
    _cleanup_buffer_ Buffer text = {0};
    if (!sweep_expand(sweep, row, key, SWEEP_PLAIN, &text) && sweep->n_rows > 0)
        buffer_printf(&text, "[%" PRIu64 "]", sweep_index(sweep, row));
    return xstrdup(buffer_string(&text));
}

static Key *find(void *const *tree, uid_t uid, char *text) {
    Key **found = tfind(&(Key){.uid = uid, .text = text}, tree, compare_keys);
    return found ? *found : NULL;
}

static Key *find_or_add(void **tree, uid_t uid, char *text) {
    Key *key = find(tree, uid, text);
    if (key)
        return key;
    key = xnew(Key);
    *key = (Key){.uid = uid, .text = xstrdup(text), .row = UINT64_MAX};
    if (!tsearch(key, tree, compare_keys))
        out_of_memory();
    return key;
}

uint64_t key_hash(uid_t uid, const Sweep *sweep, uint64_t row, const char *key) {
    _cleanup_free_ char *text = key_of_row(sweep, row, key);
    return XXH3_64bits_withSeed(text, strlen(text), uid);
}

void keys_add(Core *core, Batch *batch) {
    const Spec *spec = batch->specs.items[0];
    if (!batch->keyed)
        return;
    BATCH_FOREACH (task, batch) {
        _cleanup_free_ char *text = key_of_row(&batch->sweep, task_row(task), spec->key);
        Key *key = find_or_add(&core->keys, batch->owner->uid, text);
        batch->key_bytes += BYTES_PER_KEY + strlen(text);
        if (key->task)
            VECTOR_PUSH(&key->others, task);
        else
            key->task = task;
    }
}

static void key_remove_task(Core *core, Key *key, const Task *task) {
    Tasks *others = &key->others;
    if (others->n == 0) {
        tdelete(key, &core->keys, compare_keys);
        key_free(key);
        return;
    }
    Task **slot = &key->task;
    for (size_t i = 0; *slot != task; i++) {
        assert(i < others->n);
        slot = &others->items[i];
    }
    *slot = others->items[--others->n];
}

void keys_remove(Core *core, Batch *batch) {
    const Spec *spec = batch->specs.items[0];
    if (!batch->keyed)
        return;
    BATCH_FOREACH (task, batch) {
        _cleanup_free_ char *text = key_of_row(&batch->sweep, task_row(task), spec->key);
        key_remove_task(core, find(&core->keys, batch->owner->uid, text), task);
    }
}

/* A task that failed or is being cancelled no longer holds its key. */
static bool holds_key(const Task *task) {
    if (task->forgotten || (task_has_ended(task) && task->state != STATE_DONE))
        return false;
    const Attempt *attempt = task->attempt;
    return !attempt || attempt->stop_reason != REASON_CANCEL || attempt->requeue;
}

/* The newest, if retries have left several. */
static const Task *live_holder(const Core *core, uid_t uid, char *text) {
    const Key *key = find(&core->keys, uid, text);
    const Task *holder = key && holds_key(key->task) ? key->task : NULL;
    for (size_t i = 0; key && i < key->others.n; i++) {
        const Task *task = key->others.items[i];
        if (holds_key(task) && (!holder || task_id(holder) < task_id(task)))
            holder = task;
    }
    return holder;
}

static void free_treep(void **tree) {
    tdestroy(*tree, key_free);
}

static const char *describe_submit(const Task *task, Buffer *out) {
    const Batch *batch = task_batch(task);
    ids_format(&(Ids){.ranges = &(IdRange){batch->first, batch_last(batch)}, .n = 1}, 0, out);
    return buffer_string(out);
}

int keys_check_quota(const Owner *owner, const Sweep *sweep, const Spec *spec, Error *error) {
    uint64_t longest = strlen(spec->key) +
                       expansion_most_added(sweep, &spec->options, (const char *[]){"key", NULL});
    return ledger_check(&owner->ledger, QUOTA_MEMORY, sweep->n_rows * (BYTES_PER_KEY + longest),
                        error);
}

int keys_resolve(const Core *core, uid_t uid, const Sweep *sweep, const Spec *spec,
                 const Dict *edges, Ids *ids, Ids *picks, Error *error) {
    _cleanup_(free_treep) void *seen = NULL;
    _cleanup_(work_clear) Work work = {0};
    work_init(&work, sweep, spec, edges);
    TaskId next = core->next_id;

    for (uint64_t row = 0; row < MAX(sweep->n_rows, 1); row++) {
        _cleanup_free_ char *text = key_of_row(sweep, row, spec->key);
        Key *own = find_or_add(&seen, uid, text);
        if (own->row != UINT64_MAX)
            return error_set(error, ERROR_INVALID,
                             "rows %" PRIu64 " and %" PRIu64 " of the sweep both have the key '%s'",
                             own->row + 1, row + 1, text);
        own->row = row;

        const Task *holder = live_holder(core, uid, text);
        _cleanup_buffer_ Buffer difference = {0}, submit = {0};
        if (holder && work_differs(&work, row, holder, &difference))
            return error_set(error, ERROR_CONFLICT,
                             "the key '%s' belongs to task %" PRIu64 ", which has %s\n"
                             "use another key, or forget its submit: cgsched clean %s",
                             text, task_id(holder), difference.data,
                             describe_submit(holder, &submit));
        ids_add(ids, holder ? task_id(holder) : next++);
        if (!holder)
            ids_add(picks, row + 1);
    }
    return 0;
}
