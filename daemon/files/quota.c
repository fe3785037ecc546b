/* Holds each user to their quota of disk, which covers their folder and their rows in the store.
 *
 * Tasks write straight to their files, so the daemon learns of that only by counting the folder.
 * That is slow for a large one, and is done seldom. In between, the free space of the whole disk is
 * watched: a folder cannot have grown by more than that has shrunk, and is counted again as soon as
 * it may have reached the quota.
 *
 * At the quota the user's tasks wait. Those that run are killed only if they go on writing, so that
 * a long computation outlives a sweep that floods its logs. */

#include <sys/statvfs.h>

#include "base/log.h"
#include "daemon/core/disk-quota.h"
#include "daemon/files/data-private.h"
#include "daemon/files/disk-usage.h"
#include "daemon/history/measure.h"

/* While a user has tasks running, a review comes before a fast disk could fill their quota. */
#define FASTEST_BYTES_PER_USEC 4000
#define SHORTEST_PAUSE (100 * USEC_PER_MSEC)
#define LONGEST_PAUSE (5 * USEC_PER_SEC)
/* The pause after a count, as a multiple of the time that it took. */
#define PAUSE_PER_COUNT 100
#define PAUSE_PER_URGENT_COUNT 3
#define WRITTEN_PAST_QUOTA (1 << 20) /* what an attempt may write once the quota is used up */

typedef struct Pace {
    bool is_stale, is_busy;
    usec_t began, took; /* monotonic */
} Pace;

typedef struct DiskAccount {
    struct DiskQuotas *quotas;
    Owner *owner;
    Debit files;
    bool has_attempts; /* at the last review, or since */
    Link link;

    Pace pace;
    uint64_t growth_before, files_before; /* when the last count began */
    DiskUsage count;                      /* the thread has it to itself while `pace.is_busy` */
    int count_result;
    DiskUsage baseline; /* the attempts' sizes when they were first seen with the quota used up */

    uint64_t stored_before; /* when the last measurement of the store began */
} DiskAccount;

typedef struct DiskQuotas {
    Data *data;
    Link accounts;
    Timer timer;
    bool is_reviewing;

    uint64_t free_bytes, new_free_bytes; /* of the disk; the thread writes the latter */
    uint64_t growth;                     /* the sum of all falls in `free_bytes` */

    Pace store_pace;
    StoreSizes store_sizes;
} DiskQuotas;

static void begin_review(void *userdata);

static void review_by(DiskQuotas *quotas, usec_t time) {
    if (!atomic_load(&quotas->data->closing) &&
        (!timer_is_started(&quotas->timer) || time < quotas->timer.deadline))
        timer_start(&quotas->timer, quotas->data->config.loop, time, begin_review, quotas);
}

static void review_soon(DiskQuotas *quotas) {
    review_by(quotas, clock_now(CLOCK_MONOTONIC) + SHORTEST_PAUSE);
}

static void pace_begin(Pace *pace) {
    *pace = (Pace){.is_busy = true, .began = clock_now(CLOCK_MONOTONIC)};
}

static void pace_end(Pace *pace) {
    pace->is_busy = false;
    pace->took = clock_now(CLOCK_MONOTONIC) - pace->began;
}

/* Whether to begin now. If it is too early, arranges a review for when it is not. */
static bool pace_is_due(DiskQuotas *quotas, const Pace *pace, uint64_t pause_per_count) {
    usec_t due = pace->began + pace->took * (1 + pause_per_count);
    if (!pace->is_stale || pace->is_busy)
        return false;
    if (due <= clock_now(CLOCK_MONOTONIC))
        return true;
    review_by(quotas, MAX(due, clock_now(CLOCK_MONOTONIC) + SHORTEST_PAUSE));
    return false;
}

static void judge(DiskAccount *account) {
    Owner *owner = account->owner;
    bool is_over = ledger_room(&owner->ledger, QUOTA_DISK) == 0;
    if (!is_over)
        account->baseline.attempts.n = 0;
    if (is_over == owner->is_over_disk_quota)
        return;
    core_set_over_disk_quota(account->quotas->data->core, owner, is_over);
    if (is_over)
        log_info("user %u has used up their disk quota of %s, so their tasks wait",
                 (unsigned)owner->uid, format_size(owner->ledger.limit[QUOTA_DISK]).text);
    else
        log_info("user %u is within their disk quota again", (unsigned)owner->uid);
}

static void kill_writers(DiskAccount *account) {
    Core *core = account->quotas->data->core;
    for (size_t i = 0; i < account->count.attempts.n; i++) {
        AttemptUsage *now = &account->count.attempts.items[i];
        const AttemptUsage *before = disk_usage_find(&account->baseline, now->key);
        const Task *task = core_find(core, now->key.id);
        Attempt *attempt = task ? task->attempt : NULL;
        if (!before || !attempt || attempt->number != now->key.attempt)
            continue;
        if (now->bytes > before->bytes + WRITTEN_PAST_QUOTA && attempt->running &&
            spec_has_files(task->spec))
            core_attempt_over_quota(core, attempt);
        now->bytes = MIN(now->bytes, before->bytes);
    }
    account->baseline = TAKE(account->count, account->baseline);
}

static void count_on_thread(void *userdata) {
    DiskAccount *account = userdata;
    const Data *data = account->quotas->data;
    const UserFolder user_folder = data_user_folder_of_user(data, account->owner->uid);
    account->count_result = disk_usage_measure(&account->count, &user_folder, &data->closing);
}

static void on_counted(void *userdata) {
    DiskAccount *account = userdata;
    pace_end(&account->pace);
    account->pace.is_stale |= account->count_result < 0;
    if (account->count_result >= 0 && !atomic_load(&account->quotas->data->closing)) {
        uint64_t copied_meanwhile = account->files.amount - account->files_before;
        debit_set(&account->files, &account->owner->ledger, QUOTA_DISK,
                  account->count.bytes + copied_meanwhile);
        judge(account);
        if (account->owner->is_over_disk_quota)
            kill_writers(account);
    }
    if (account->pace.is_stale && (!account->has_attempts || account->owner->is_over_disk_quota))
        review_soon(account->quotas);
}

static int compare_attempts(const void *a, const void *b) {
    return CMP(((const AttemptUsage *)a)->key.id, ((const AttemptUsage *)b)->key.id);
}

/* A put that is being copied is left out, as it has reserved its whole size. */
static void begin_count(DiskAccount *account) {
    Data *data = account->quotas->data;
    __auto_type attempts = &account->count.attempts;
    attempts->n = account->count.bytes = 0;
    LIST_FOREACH (attempt, &data->core->attempts, Attempt, link)
        if (attempt->uid == account->owner->uid)
            VECTOR_PUSH(attempts,
                        (AttemptUsage){.key = {attempt->id, attempt->number},
                                       .is_left_out = attempt->executor_kind == EXECUTOR_STORED});
    if (attempts->n > 1)
        qsort(attempts->items, attempts->n, sizeof(AttemptUsage), compare_attempts);

    pace_begin(&account->pace);
    account->pace.is_stale = attempts->n > 0;
    account->growth_before = account->quotas->growth;
    account->files_before = account->files.amount;
    workers_run_for(data->counters, account->owner->uid, count_on_thread, on_counted, account);
}

static void on_store_measured(void *userdata, int r) {
    DiskQuotas *quotas = userdata;
    pace_end(&quotas->store_pace);
    LIST_FOREACH (account, &quotas->accounts, DiskAccount, link) {
        Owner *owner = account->owner;
        if (r < 0)
            break;
        uint64_t written_meanwhile = owner->stored.amount - account->stored_before;
        account->stored_before = store_sizes_of(&quotas->store_sizes, owner->uid);
        debit_set(&owner->stored, &owner->ledger, QUOTA_DISK,
                  account->stored_before + written_meanwhile);
        judge(account);
    }
    store_sizes_clear(&quotas->store_sizes);
    if (quotas->store_pace.is_stale)
        review_soon(quotas);
}

/* Between measurements a row counts again each time that it is written. That matters only to a user
 * who seems to be at their quota. */
static void review_store(DiskQuotas *quotas) {
    bool is_urgent = false;
    LIST_FOREACH (account, &quotas->accounts, DiskAccount, link) {
        const Owner *owner = account->owner;
        is_urgent |= owner->is_over_disk_quota;
        quotas->store_pace.is_stale |=
            owner->is_over_disk_quota && owner->stored.amount > account->stored_before;
    }
    if (!pace_is_due(quotas, &quotas->store_pace,
                     is_urgent ? PAUSE_PER_URGENT_COUNT : PAUSE_PER_COUNT))
        return;

    pace_begin(&quotas->store_pace);
    LIST_FOREACH (account, &quotas->accounts, DiskAccount, link)
        account->stored_before = account->owner->stored.amount;
    int r = history_measure(quotas->data->history, &quotas->store_sizes,
                            (Completion){.done = on_store_measured, .userdata = quotas});
    if (r != HISTORY_PENDING)
        on_store_measured(quotas, r);
}

/* The users with attempts share the time for counts that are not urgent. */
static void review_account(DiskAccount *account, uint64_t n_with_attempts) {
    DiskQuotas *quotas = account->quotas;
    const Ledger *ledger = &account->owner->ledger;
    judge(account);
    if (ledger->limit[QUOTA_DISK] == 0)
        return;

    uint64_t room =
        saturating_sub(ledger_room(ledger, QUOTA_DISK), quotas->growth - account->growth_before);
    account->pace.is_stale |= account->has_attempts;
    if (account->has_attempts)
        review_by(quotas, clock_now(CLOCK_MONOTONIC) +
                              MIN(room / FASTEST_BYTES_PER_USEC + SHORTEST_PAUSE, LONGEST_PAUSE));
    if (pace_is_due(quotas, &account->pace,
                    room == 0 ? PAUSE_PER_URGENT_COUNT : PAUSE_PER_COUNT * MAX(n_with_attempts, 1)))
        begin_count(account);
}

static void read_free_space(void *userdata) {
    DiskQuotas *quotas = userdata;
    struct statvfs fs;
    if (statvfs(quotas->data->root, &fs) == 0)
        quotas->new_free_bytes = (uint64_t)fs.f_bfree * fs.f_frsize;
}

static void review(void *userdata) {
    DiskQuotas *quotas = userdata;
    quotas->is_reviewing = false;
    quotas->growth += saturating_sub(quotas->free_bytes, quotas->new_free_bytes);
    quotas->free_bytes = quotas->new_free_bytes;
    if (atomic_load(&quotas->data->closing))
        return;

    uint64_t n_with_attempts = 0;
    LIST_FOREACH (account, &quotas->accounts, DiskAccount, link)
        account->has_attempts = false;
    LIST_FOREACH (attempt, &quotas->data->core->attempts, Attempt, link) {
        DiskAccount *account = task_batch(attempt->task)->owner->disk_account;
        n_with_attempts += account && !TAKE(account->has_attempts, true);
    }
    LIST_FOREACH (account, &quotas->accounts, DiskAccount, link)
        review_account(account, n_with_attempts);
    review_store(quotas);
}

static void begin_review(void *userdata) {
    DiskQuotas *quotas = userdata;
    if (!TAKE(quotas->is_reviewing, true))
        workers_run(quotas->data->quick, read_free_space, review, quotas);
}

static DiskAccount *account_new(Data *data, Owner *owner) {
    if (!data->disk_quotas) {
        data->disk_quotas = xnew(DiskQuotas);
        data->disk_quotas->data = data;
        list_init(&data->disk_quotas->accounts);
    }
    DiskAccount *account = xnew(DiskAccount);
    account->quotas = data->disk_quotas;
    account->owner = owner;
    list_append(&account->quotas->accounts, &account->link);
    account->quotas->store_pace.is_stale = true;
    return account;
}

void data_count_disk(Data *data, Owner *owner) {
    if (!owner->disk_account && owner->ledger.limit[QUOTA_DISK] > 0)
        owner->disk_account = account_new(data, owner);
    if (!owner->disk_account)
        return;
    owner->disk_account->pace.is_stale = true;
    review_soon(data->disk_quotas);
}

void disk_quota_note_start(Data *data, Owner *owner) {
    if (owner->disk_account && !TAKE(owner->disk_account->has_attempts, true))
        data_count_disk(data, owner);
}

void disk_quota_note_copy(Data *data, Owner *owner, uint64_t size) {
    if (owner->disk_account)
        debit_add(&owner->disk_account->files, &owner->ledger, QUOTA_DISK, size);
    data_count_disk(data, owner);
}

void disk_quotas_collect(Data *data) {
    if (!core_take_store_shrank(data->core) || !data->disk_quotas)
        return;
    data->disk_quotas->store_pace.is_stale = true;
    review_soon(data->disk_quotas);
}

void disk_quotas_free(DiskQuotas *quotas) {
    if (!quotas)
        return;
    timer_stop(&quotas->timer);
    LIST_DRAIN (account, &quotas->accounts, DiskAccount, link) {
        account->owner->disk_account = NULL;
        debit_clear(&account->files);
        free(account->count.attempts.items);
        free(account->baseline.attempts.items);
        free(account);
    }
    free(quotas);
}
