#include "daemon/core/batch-quota.h"

#include "daemon/model/lookup.h"

#define FDS_PER_WORKER 2 /* its pipes */
#define SMALL_CHANGE 65536

uint64_t spec_bytes(size_t options_size) {
    return sizeof(Spec) + options_size;
}

static uint64_t batch_bytes(const Batch *batch) {
    const Sweep *sweep = &batch->sweep;
    return sizeof(Batch) + batch->n_tasks * sizeof(Task) + batch->record.bytes.size +
           sweep->rows.n * sizeof(char *) + sweep->runs.n * sizeof(SweepRun) +
           batch->edges.n * sizeof(Edge) + batch->conditions.n * sizeof(Condition) +
           batch->spec_bytes + batch->key_bytes + batch->extra_bytes;
}

void batch_uncharge(Batch *batch) {
    debit_clear(&batch->memory);
    debit_clear(&batch->descriptors);
}

void batch_charge(Batch *batch) {
    bool is_unfinished = batch_n_unfinished(batch) > 0;
    batch_uncharge(batch);
    if (!batch->owner || batch->is_copy || !(is_unfinished || batch->has_own_dependents))
        return;

    Ledger *ledger = &batch->owner->ledger;
    Environment *environment = batch->environment;
    debit_set(&batch->memory, ledger, QUOTA_MEMORY, batch_bytes(batch));
    if (environment && !environment->memory.used)
        debit_set(&environment->memory, ledger, QUOTA_MEMORY, environment->list.size);
    if (batch->is_pool && is_unfinished)
        debit_set(&batch->descriptors, ledger, QUOTA_DESCRIPTORS,
                  (uint64_t)batch->n_tasks * FDS_PER_WORKER);
}

void batch_charge_joined(Batch *batch) {
    batch_charge(batch);
    for (size_t i = 0; batch_n_unfinished(batch) > 0 && i < batch->edges.n; i++) {
        Batch *source = batch->edges.items[i].source;
        if (source->owner == batch->owner && !TAKE(source->has_own_dependents, true))
            batch_charge(source);
    }
}

/* Checks an amount that the ledger includes. */
static int check_charged(const Ledger *ledger, Quota quota, uint64_t amount, Error *error) {
    Ledger before = *ledger;
    before.used[quota] -= amount;
    return ledger_check(&before, quota, amount, error);
}

/* What a new batch writes to the store, without the rows of its tasks. */
static uint64_t new_row_bytes(const Batch *batch) {
    const Environment *environment = batch->environment;
    return STORED_BYTES_PER_BATCH + batch->record.bytes.size +
           batch->specs.items[0]->options.bytes.size +
           (environment->stored || environment->refs > 1 ? 0 : environment->list.size);
}

int batch_check_quotas(const Batch *batch, Error *error) {
    const Ledger *ledger = &batch->owner->ledger;
    const Environment *environment = batch->environment;
    uint64_t memory = batch->memory.amount;
    if (environment->refs == 1 && environment->memory.used == batch->memory.used)
        memory += environment->memory.amount;
    return check_charged(ledger, QUOTA_MEMORY, memory, error)
               ?: check_charged(ledger, QUOTA_DESCRIPTORS, batch->descriptors.amount, error)
               ?: check_charged(ledger, QUOTA_DISK, batch->unstored.amount, error);
}

void batch_charge_unstored(Batch *batch) {
    debit_set(&batch->unstored, &batch->owner->ledger, QUOTA_DISK, new_row_bytes(batch));
}

int batch_check_new_specs(const Batch *batch, uint64_t bytes, Error *error) {
    const Ledger *ledger = &batch->owner->ledger;
    uint64_t uncharged = batch->memory.used || bytes == 0 ? 0 : batch_bytes(batch);
    /* A user who is past their quota of disk can still make a small change, such as a priority. */
    return ledger_check(ledger, QUOTA_MEMORY, uncharged + bytes, error)
               ?: ledger_check(ledger, QUOTA_DISK, bytes > SMALL_CHANGE ? bytes : 0, error);
}

/* Each batch is charged for a moment, so that those of one owner add up. */
int batches_check_revival(const Tasks *tasks, Error *error) {
    _cleanup_vector_ Batches charged = {0};
    int r = 0;
    for (size_t i = 0; r >= 0 && i < tasks->n; i++) {
        Batch *batch = task_batch(tasks->items[i]);
        Ledger *ledger = &batch->owner->ledger;
        if (batch->memory.used)
            continue;
        r = ledger_check(ledger, QUOTA_MEMORY, batch_bytes(batch), error);
        debit_set(&batch->memory, ledger, QUOTA_MEMORY, batch_bytes(batch));
        VECTOR_PUSH(&charged, batch);
    }
    for (size_t i = 0; i < charged.n; i++)
        debit_clear(&charged.items[i]->memory);
    return r;
}

/* Counts what a task has gained in messages, earlier attempts, an embedded result and the ids of
 * its last submit, and returns that. */
static uint64_t count_extra(Batch *batch, TaskExtra *extra) {
    uint64_t size = extra->detail.bytes.size + extra->last.n * sizeof(IdRange) +
                    (extra->result ? extra->result->bytes.size : 0);
    uint64_t before = TAKE(extra->charged, size + sizeof(*extra));
    batch->extra_bytes += extra->charged - before;
    return saturating_sub(size, saturating_sub(before, sizeof(*extra)));
}

static void charge_stored(Owner *owner, uint64_t bytes) {
    debit_add(&owner->stored, &owner->ledger, QUOTA_DISK, bytes);
}

/* Equal tasks that never ran share a row, and are left to the next measurement. */
void core_charge_stored(Core *core) {
    LIST_FOREACH (batch, &core->dirty.batches, Batch, dirty) {
        charge_stored(batch->owner, batch->unstored.amount);
        debit_clear(&batch->unstored);
        for (size_t i = MAX(batch->n_stored_specs, 1); i < batch->specs.n; i++)
            charge_stored(batch->owner, batch->specs.items[i]->options.bytes.size);
    }
    SPAN_FOREACH (span, core, &core->dirty.tasks) {
        Owner *owner = span.batch->owner;
        if (owner->ledger.limit[QUOTA_DISK] == 0 && owner->ledger.limit[QUOTA_MEMORY] == 0)
            continue;
        core->store_shrank |= span.batch->n_forgotten > 0;
        for (TaskId id = span.range.first; id <= span.range.last; id++) {
            const Task *task = batch_task(span.batch, id);
            if (task->extra)
                charge_stored(owner, count_extra(span.batch, task->extra));
            if (task_has_ended(task) && !task->forgotten &&
                (task->n_attempts > 0 || range_size(span.range) == 1))
                charge_stored(owner, STORED_BYTES_PER_TASK);
        }
        batch_charge(span.batch);
    }
}
