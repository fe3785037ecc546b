#include "daemon/monitor/expiry.h"

#include "base/log.h"
#include "daemon/core/steer.h"
#include "daemon/history/bulk.h"
#include "daemon/history/scan.h"

#define LONGEST_SLACK (3600 * USEC_PER_SEC)

static void expire(void *userdata);

/* The slack lets many batches expire together, and bounds how often those that could not be cleaned
 * are tried again. */
static void arm_for(Expiry *expiry, usec_t ended_at) {
    const Instant now = expiry->core->now;
    usec_t left = saturating_sub(MIN(ended_at, now.realtime) + expiry->keep_history, now.realtime);
    usec_t slack = MIN(expiry->keep_history / 10 + 1, LONGEST_SLACK);
    timer_start(&expiry->timer, expiry->loop, now.monotonic + left + slack, expire, expiry);
}

static void on_cleaned(void *userdata, int r) {
    Expiry *expiry = userdata;
    const Core *core = expiry->core;
    if (r < 0 && r != -ERROR_STOPPED)
        log_warning("old tasks are not cleaned: %s", expiry->error.message);
    ids_clear(&expiry->all);
    ids_clear(&expiry->expired);
    expiry->is_running = false;
    if (expiry->keep_history > 0 &&
        (!list_is_empty(&core->finished) || core->archive.n_batches > 0))
        arm_for(expiry, expiry->oldest_end);
}

static bool has_expired(const Expiry *expiry, const Batch *batch) {
    return batch_n_unfinished(batch) == 0 && batch->ended_at <= expiry->cutoff;
}

/* A batch may have been retried since it was found. */
static void clean_slice(void *userdata, const Ids *slice, _unused_ bool is_last) {
    Expiry *expiry = userdata;
    _cleanup_ids_ Ids old = {0}, cleaned = {0}, spared = {0};
    SPAN_FOREACH (span, expiry->core, slice)
        if (has_expired(expiry, span.batch))
            ids_add_range(&old, span.range.first, span.range.last);
    core_clean(expiry->core, &old, &cleaned, &spared);
}

static void on_found(void *userdata, int r) {
    Expiry *expiry = userdata;
    if (r >= 0)
        r = history_change(expiry->history,
                           &(Bulk){.ids = &expiry->expired, BULK_CLEAN, .change = clean_slice},
                           (Completion){on_cleaned, expiry, &expiry->error, NULL});
    if (r != HISTORY_PENDING)
        on_cleaned(expiry, r);
}

static Depth depth_of_finished(_unused_ const void *expiry, const Span *span) {
    const Batch *batch = span->batch;
    return batch_n_unfinished(batch) > 0 || batch_is_forgotten(batch) ? DEPTH_NONE : DEPTH_SUMMARY;
}

static bool note_batch(void *userdata, const Span *span) {
    Expiry *expiry = userdata;
    if (has_expired(expiry, span->batch))
        ids_add_range(&expiry->expired, span->range.first, span->range.last);
    else
        expiry->oldest_end = MIN(expiry->oldest_end, span->batch->ended_at);
    return true;
}

static void expire(void *userdata) {
    Expiry *expiry = userdata;
    const Core *core = expiry->core;
    expiry->is_running = true;
    expiry->cutoff = saturating_sub(core->now.realtime, expiry->keep_history);
    expiry->oldest_end = core->now.realtime;
    ids_add_range(&expiry->all, 1, core->next_id - 1);
    int r =
        history_scan(expiry->history,
                     &(Scan){.ids = &expiry->all, .depth = depth_of_finished, .visit = note_batch},
                     (Completion){on_found, expiry, &expiry->error, NULL});
    if (r != HISTORY_PENDING)
        on_found(expiry, r);
}

void expiry_arm(Expiry *expiry) {
    if (expiry->keep_history == 0 || expiry->is_running || timer_is_started(&expiry->timer))
        return;
    const Core *core = expiry->core;
    const Batch *oldest = LIST_FIRST(&core->finished, Batch, link);
    usec_t ended_at = oldest ? oldest->ended_at : USEC_INFINITY;
    if (core->archive.n_batches > 0)
        ended_at = MIN(ended_at, core->archive.oldest_end);
    if (ended_at != USEC_INFINITY)
        arm_for(expiry, ended_at);
}

void expiry_set_keep_history(Expiry *expiry, usec_t keep_history) {
    if (TAKE(expiry->keep_history, keep_history) == keep_history)
        return;
    timer_stop(&expiry->timer);
    /* A pass that is under way cleans no more, and another follows it. */
    expiry->cutoff = expiry->oldest_end = 0;
}

void expiry_stop(Expiry *expiry) {
    timer_stop(&expiry->timer);
}
