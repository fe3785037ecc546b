#include "daemon/history/load.h"

#include "daemon/history/job.h"
#include "daemon/store/summary.h"

#define KEYS_PER_READ 4096
#define LEAST_USED_BATCHES 256

typedef struct LoadJob {
    HistoryJob job;
    Needs needs;
    Hold *hold;
    Ids holders; /* those that the last read of keys found */
    Ids sources;
    WholeRead read;
    bool reads_keys, reads_again;
} LoadJob;

void needs_clear(Needs *needs) {
    ids_clear(&needs->ids);
    VECTOR_CLEAR(&needs->keys);
}

static void find_sources(HistoryJob *base) {
    LoadJob *job = (LoadJob *)base;
    job->sources.n = 0;
    job->reads_keys = job->needs.keys.n > 0;
    if (job->needs.links)
        core_find_link_sources(base->core, &job->hold->ids, job->needs.links, &job->sources);
}

static int load_step(HistoryJob *base, Copies *copies) {
    LoadJob *job = (LoadJob *)base;
    Core *core = base->core;
    if (copies && !job->reads_keys) {
        /* What comes after the subtree of a child's parent is found only by another read. */
        job->reads_again |=
            copies_unarchive(copies, core, base->gone) && links_onward(job->needs.links);
        if (job->read.from == 0 && TAKE(job->reads_again, false))
            job->read.from = TASK_ID_MAX;
        return job->read.from > 0 ? JOB_READ : JOB_DONE;
    }

    if (core->archive.n_keyed == 0)
        job->needs.keys.n = 0;
    if (job->needs.keys.n > 0)
        return JOB_READ;
    ids_add_all(&job->needs.ids, &job->holders);
    hold_set(core, job->hold, &job->needs.ids);
    if (core->archive.n_batches == 0)
        return JOB_DONE;
    find_sources(base);
    return job->sources.n == 0 && core_has_all(core, &job->hold->ids) ? JOB_DONE : JOB_READ;
}

static int load_read(HistoryJob *base, Copies *copies, Database *db) {
    LoadJob *job = (LoadJob *)base;
    if (!job->reads_keys)
        return copies_read_whole(copies, db, &job->read);
    size_t n = MIN(job->needs.keys.n, KEYS_PER_READ);
    job->needs.keys.n -= n;
    return archive_find_keys(db, job->needs.keys.items + job->needs.keys.n, n, &job->holders);
}

static void load_clear(HistoryJob *base) {
    LoadJob *job = (LoadJob *)base;
    needs_clear(&job->needs);
    ids_clear(&job->holders);
    ids_clear(&job->sources);
}

int history_load(History *history, Needs *needs, Hold *hold, Completion completion) {
    static const HistoryJobOps ops = {load_step, find_sources, load_read, load_clear};
    if (needs->ids.failed)
        out_of_memory();
    LoadJob *job = xnew(LoadJob);
    *job = (LoadJob){
        /* A task that ends after its key was looked up must stay where it will be seen, and so must
         * what one read has found for the next. */
        .job = {.ops = &ops,
                .completion = completion,
                .delays_archival = needs->keys.n > 0 || links_onward(needs->links)},
        .read = {.ids = &hold->ids, .from = 1, .follow = needs->links, .sources = &job->sources},
        .hold = hold,
    };
    job->needs = TAKE(*needs, (Needs){0});
    return history_job_begin(history, &job->job);
}

typedef struct LeastUsedJob {
    HistoryJob job;
    usec_t next_use;
} LeastUsedJob;

static int least_used_step(HistoryJob *base, Copies *copies) {
    if (!copies)
        return JOB_READ;
    copies_unarchive(copies, base->core, base->gone);
    core_set_oldest_archived_use(base->core, ((LeastUsedJob *)base)->next_use);
    return JOB_DONE;
}

static int least_used_read(HistoryJob *base, Copies *copies, Database *db) {
    _cleanup_ids_ Ids ids = {0};
    int r =
        archive_find_least_used(db, LEAST_USED_BATCHES, &ids, &((LeastUsedJob *)base)->next_use);
    ids_normalize(&ids);
    return r ?: copies_read_whole(copies, db, &(WholeRead){.ids = &ids, .from = 1});
}

int history_load_least_used(History *history, Completion completion) {
    static const HistoryJobOps ops = {.step = least_used_step, .read = least_used_read};
    LeastUsedJob *job = xnew(LeastUsedJob);
    job->job = (HistoryJob){.ops = &ops, .completion = completion};
    return history_job_begin(history, &job->job);
}
