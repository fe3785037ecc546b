#include "daemon/history/temporary.h"

#include "base/log.h"
#include "daemon/core/result.h"
#include "daemon/history/bulk.h"
#include "daemon/history/scan.h"

typedef struct Disposal {
    History *history;
    Core *core;
    Ids all, found;
    Error error;
} Disposal;

/* A result that is embedded in its record takes too little room to be worth loading that. */
static bool has_temporary_file(const Task *task) {
    const Result *result = task_result(task);
    return task_batch(task)->temporary && result && !result->gone && !result->embedded;
}

static Depth depth_of_done(_unused_ const void *disposal, const Span *span) {
    return span->batch->n_in[STATE_DONE] > 0 ? DEPTH_TASKS : DEPTH_NONE;
}

static bool note_span(void *userdata, const Span *span) {
    Disposal *disposal = userdata;
    for (TaskId id = span->range.first; id <= span->range.last; id++)
        if (has_temporary_file(batch_task(span->batch, id)))
            ids_add(&disposal->found, id);
    return true;
}

static void evict_slice(void *userdata, const Ids *slice, _unused_ bool is_last) {
    const Disposal *disposal = userdata;
    TASK_FOREACH (task, disposal->core, slice)
        if (has_temporary_file(task) && result_is_disposable(task))
            core_result_gone(disposal->core, task);
}

static void on_evicted(void *userdata, int r) {
    Disposal *disposal = userdata;
    if (r < 0 && r != -ERROR_STOPPED)
        log_warning("temporary results are not evicted: %s", disposal->error.message);
    ids_clear(&disposal->all);
    ids_clear(&disposal->found);
    free(disposal);
}

static void on_scanned(void *userdata, int r) {
    Disposal *disposal = userdata;
    if (r >= 0)
        r = history_change(disposal->history,
                           &(Bulk){.ids = &disposal->found, .loads = true, .change = evict_slice},
                           (Completion){on_evicted, disposal, &disposal->error, NULL});
    if (r != HISTORY_PENDING)
        on_evicted(disposal, r);
}

void history_evict_temporary(History *history, Core *core, const Ids *ids) {
    Disposal *disposal = xnew(Disposal);
    *disposal = (Disposal){.history = history, .core = core};
    ids_add_all(&disposal->all, ids);
    ids_normalize(&disposal->all);
    int r = history_scan(history,
                         &(Scan){.ids = &disposal->all, .depth = depth_of_done, .visit = note_span},
                         (Completion){on_scanned, disposal, &disposal->error, NULL});
    if (r != HISTORY_PENDING)
        on_scanned(disposal, r);
}
