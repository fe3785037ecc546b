#include "daemon/history/scan.h"

#include "daemon/core/spec.h"
#include "daemon/history/job.h"
#include "daemon/store/summary.h"

/* The most work for one step, in tasks that are looked at: about 10 ms. */
#define STEP_TASKS 32768
#define TASKS_PER_BATCH 4

typedef struct ScanJob {
    HistoryJob job;
    Scan scan;
    PartialRead read;
} ScanJob;

/* The result of a read, as far as it has been used. */
typedef struct Cursor {
    const Copies *copies;
    size_t index;
} Cursor;

static bool comes_before(const Scan *scan, TaskId a, TaskId b) {
    return scan->reverse ? a > b : a < b;
}

static TaskId near_end(const Scan *scan, IdRange range) {
    return scan->reverse ? range.last : range.first;
}

/* Narrows a part that is not in memory to the first span that was read of it, and gives it that
 * batch; or else to as much of it as the read has found to be empty. Returns false if the read has
 * not got that far. */
static bool find_copy(ScanJob *job, Cursor *cursor, Span *part) {
    const Scan *scan = &job->scan;
    TaskId from = near_end(scan, part->range), end = job->read.next;
    if (!cursor->copies || (end > 0 && !comes_before(scan, from, end)))
        return false;
    if (end > 0)
        part->range =
            range_take(part->range, scan->reverse ? from - end : end - from, scan->reverse);

    for (; cursor->index < cursor->copies->spans.n; cursor->index++) {
        const Span *span = &cursor->copies->spans.items[cursor->index];
        IdRange range = range_intersect(span->range, part->range);
        if (range.first <= range.last && !ids_contains(job->job.gone, range.first)) {
            *part = (Span){.batch = span->batch, .range = range};
            span->batch->owner = core_owner(job->job.core, span->batch->credentials.uid);
            specs_update_grace(job->job.core, span->batch);
            break;
        }
        if (!comes_before(scan, near_end(scan, span->range),
                          range_next(part->range, scan->reverse)))
            break;
    }
    return true;
}

static int scan_step(HistoryJob *base, Copies *copies) {
    ScanJob *job = (ScanJob *)base;
    Scan *scan = &job->scan;
    void *userdata = base->completion.userdata;
    bool skips_archive = scan->skips_archive || base->core->archive.n_batches == 0;
    Cursor cursor = {.copies = copies};
    uint64_t budget = STEP_TASKS;
    for (Span part; core_next_part(base->core, scan->ids, scan->from, scan->reverse, &part);
         scan->from = range_next(part.range, scan->reverse)) {
        if (budget == 0)
            return JOB_YIELD;
        if (!part.batch && !skips_archive && !find_copy(job, &cursor, &part))
            return JOB_READ;

        Depth depth = part.batch ? scan->depth(userdata, &part) : DEPTH_NONE;
        if (depth == DEPTH_TASKS && !part.batch->is_copy)
            part.range = range_take(part.range, MAX(budget, SCAN_WHOLE_SPAN), scan->reverse);
        /* What was read for this step is bounded already, and would be wasted. */
        if (!part.batch || !part.batch->is_copy)
            budget = saturating_sub(
                budget, TASKS_PER_BATCH + (depth == DEPTH_TASKS ? range_size(part.range) : 0));
        assert(depth != DEPTH_TASKS || part.batch->tasks);
        if (depth != DEPTH_NONE && !scan->visit(userdata, &part))
            break;
    }
    return JOB_DONE;
}

static int scan_read(HistoryJob *base, Copies *copies, Database *db) {
    ScanJob *job = (ScanJob *)base;
    job->read.from = job->scan.from;
    int r = copies_read_part(copies, db, &job->read);
    /* If that is not enough, few of the tasks are wanted. */
    job->read.most_tasks = MIN(4 * job->read.most_tasks, UINT32_MAX);
    return r;
}

int history_scan(History *history, const Scan *scan, Completion completion) {
    static const HistoryJobOps ops = {.step = scan_step, .read = scan_read};
    ScanJob *job = xnew(ScanJob);
    *job = (ScanJob){
        .job = {.ops = &ops, .completion = completion},
        .scan = *scan,
        .read = {.ids = scan->ids,
                 .reverse = scan->reverse,
                 .skips_done = scan->skips_done,
                 .depth = scan->depth,
                 .userdata = completion.userdata,
                 .most_tasks = scan->expected ?: UINT32_MAX},
    };
    if (scan->from == 0)
        job->scan.from = scan->reverse ? TASK_ID_MAX : 1;
    return history_job_begin(history, &job->job);
}

typedef struct NewestJob {
    HistoryJob job;
    size_t n;
    Ids *ids;
} NewestJob;

static int newest_step(_unused_ HistoryJob *job, Copies *copies) {
    return copies ? JOB_DONE : JOB_READ;
}

static int newest_read(HistoryJob *base, _unused_ Copies *copies, Database *db) {
    const NewestJob *job = (NewestJob *)base;
    return archive_find_newest(db, job->n, job->ids);
}

int history_find_newest(History *history, size_t n, Ids *ids, Completion completion) {
    static const HistoryJobOps ops = {.step = newest_step, .read = newest_read};
    NewestJob *job = xnew(NewestJob);
    *job = (NewestJob){{.ops = &ops, .completion = completion}, n, ids};
    return history_job_begin(history, &job->job);
}
