#include "daemon/history/usage.h"

#include "daemon/core/accounting.h"
#include "daemon/history/job.h"
#include "daemon/store/charges.h"

typedef struct UsageJob {
    HistoryJob job;
    UsageQuery *query;
    Charges unstored;
    int snapshot_result;
} UsageJob;

static void add_to_sums(void *userdata, const Charge *charge) {
    UsageQuery *query = userdata;
    const Account *account = &charge->account;
    Charge part;
    if ((query->uid >= 0 && query->uid != account->uid) ||
        (query->queue && !streq(query->queue, account->queue)) ||
        !charge_clip(charge, query->begin, query->end, &part))
        return;
    part.begin = part.end = 0;
    part.account = (Account){.uid = query->by == USAGE_BY_USER ? account->uid : 0,
                             .gid = query->by == USAGE_BY_GROUP ? account->gid : 0,
                             .queue = query->by == USAGE_BY_QUEUE ? account->queue : ""};
    charges_add(&query->sums, &part);
}

static int usage_step(_unused_ HistoryJob *job, Copies *copies) {
    return copies ? JOB_DONE : JOB_READ;
}

/* Memory and the store are seen at one instant. An attempt that ends during the read would
 * otherwise count twice. */
static void usage_prepare(HistoryJob *base) {
    UsageJob *job = (UsageJob *)base;
    job->snapshot_result = database_begin_snapshot(base->db);
    job->query->now = base->core->now.realtime;
    accounting_add_unstored(base->core, &job->unstored);
}

static int usage_read(HistoryJob *base, _unused_ Copies *copies, Database *db) {
    const UsageJob *job = (UsageJob *)base;
    UsageQuery *query = job->query;
    for (size_t i = 0; i < job->unstored.all.n; i++)
        add_to_sums(query, job->unstored.all.items[i]);
    return job->snapshot_result
               ?: database_read_charges(db, query->begin, query->end, add_to_sums, query);
}

static void usage_clear(HistoryJob *base) {
    charges_clear(&((UsageJob *)base)->unstored);
}

int history_sum_usage(History *history, UsageQuery *query, Completion completion) {
    static const HistoryJobOps ops = {usage_step, usage_prepare, usage_read, usage_clear};
    UsageJob *job = xnew(UsageJob);
    *job = (UsageJob){.job = {.ops = &ops, .completion = completion}, .query = query};
    return history_job_begin(history, &job->job);
}
