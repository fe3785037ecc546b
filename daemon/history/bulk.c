#include "daemon/history/bulk.h"

#include "daemon/history/job.h"

/* The most work for one slice, in tasks of a sweep: about 30 ms with its write. */
#define SLICE_TASKS 32768
#define TASKS_PER_BATCH 32
#define TASKS_PER_KEY 8

typedef struct BulkJob {
    HistoryJob job;
    Bulk bulk;
    TaskId from;
    Ids slice;
    Hold hold;
} BulkJob;

static void cut_slice(BulkJob *job) {
    const Bulk *bulk = &job->bulk;
    job->slice.n = 0;
    Span part;
    for (uint64_t budget = SLICE_TASKS;
         budget > 0 && core_next_part(job->job.core, bulk->ids, job->from, bulk->reverse, &part);
         job->from = range_next(part.range, bulk->reverse)) {
        if (!part.batch && !bulk->loads) {
            budget--;
            continue;
        }
        /* Each archived task may be a batch of its own. */
        uint64_t each = !part.batch ? TASKS_PER_BATCH : part.batch->keyed ? TASKS_PER_KEY : 1;
        part.range = range_take(part.range, DIV_ROUND_UP(budget, each), bulk->reverse);
        budget = saturating_sub(budget, TASKS_PER_BATCH + each * range_size(part.range));
        ids_add_range(&job->slice, part.range.first, part.range.last);
    }
    if (job->slice.failed)
        out_of_memory();
    ids_normalize(&job->slice);
}

static int change_slice(BulkJob *job) {
    bool is_last = !ids_next_range(job->bulk.ids, job->from, job->bulk.reverse, &(IdRange){0});
    job->bulk.change(job->job.completion.userdata, &job->slice, is_last);
    /* Batches that were cleaned can then go in this turn, and are not stored first. */
    hold_clear(job->job.core, &job->hold);
    return is_last ? JOB_DONE : JOB_YIELD;
}

static void on_loaded(void *userdata, int r) {
    BulkJob *job = userdata;
    history_job_proceed(&job->job, r < 0 ? r : change_slice(job));
}

static int bulk_step(HistoryJob *base, _unused_ Copies *copies) {
    BulkJob *job = (BulkJob *)base;
    cut_slice(job);
    if (!job->bulk.loads)
        return change_slice(job);

    Needs needs = {.links = job->bulk.links};
    ids_add_all(&needs.ids, &job->slice);
    int r =
        history_load(base->history, &needs, &job->hold,
                     (Completion){on_loaded, job, base->completion.error, base->completion.client});
    return r < 0 ? r : r == HISTORY_PENDING ? JOB_WAIT : change_slice(job);
}

static void bulk_clear(HistoryJob *base) {
    BulkJob *job = (BulkJob *)base;
    hold_clear(base->core, &job->hold);
    ids_clear(&job->slice);
}

int history_change(History *history, const Bulk *bulk, Completion completion) {
    static const HistoryJobOps ops = {.step = bulk_step, .clear = bulk_clear};
    BulkJob *job = xnew(BulkJob);
    *job = (BulkJob){.job = {.ops = &ops, .completion = completion},
                     .bulk = *bulk,
                     .from = bulk->reverse ? TASK_ID_MAX : 1};
    return history_job_begin(history, &job->job);
}
