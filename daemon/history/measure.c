#include "daemon/history/measure.h"

#include "daemon/history/job.h"

typedef struct MeasureJob {
    HistoryJob job;
    StoreSizes *sizes;
} MeasureJob;

static int measure_step(HistoryJob *job, _unused_ Copies *copies) {
    return ((MeasureJob *)job)->sizes->is_complete ? JOB_DONE : JOB_READ;
}

static int measure_read(HistoryJob *job, _unused_ Copies *copies, Database *db) {
    return store_sizes_read(((MeasureJob *)job)->sizes, db);
}

int history_measure(History *history, StoreSizes *sizes, Completion completion) {
    static const HistoryJobOps ops = {.step = measure_step, .read = measure_read};
    MeasureJob *job = xnew(MeasureJob);
    *job = (MeasureJob){{.ops = &ops, .completion = completion}, sizes};
    return history_job_begin(history, &job->job);
}
