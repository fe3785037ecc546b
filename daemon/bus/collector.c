#include "daemon/bus/collector.h"

/* A reply costs both sides as much as a brief call. So while a client has many tasks outstanding,
 * the first to end waits a moment for others. */
#define BACKLOG 32
#define GATHER_DELAY (2 * USEC_PER_MSEC)

static void remove_ids(Ids *ids, const Ids *removed) {
    _cleanup_ids_ Ids all = TAKE(*ids, (Ids){0});
    ids_add_except(ids, &all, removed);
}

static void add_ids(Ids *ids, const Ids *more) {
    ids_add_all(ids, more);
    ids_normalize(ids);
    if (ids->failed)
        out_of_memory();
}

int collector_add(Peer *peer, const Ids *ids, Error *error) {
    Server *server = peer->connection->server;
    Collector *collector = &peer->collector;
    Ledger *ledger = &peer->owner->ledger;
    _cleanup_ids_ Ids unfinished = {0}, others = {0};
    TASK_FOREACH (task, server->with.core, ids)
        if (!task_has_ended(task))
            ids_add(&unfinished, task_id(task));
    ids_add_except(&others, ids, &unfinished);

    uint64_t size =
        (collector->watched.n + collector->due.n + unfinished.n + others.n) * sizeof(IdRange);
    int r = ledger_check(ledger, QUOTA_MEMORY, (unfinished.n + others.n) * sizeof(IdRange), error);
    if (r < 0)
        return r;
    debit_set(&collector->memory, ledger, QUOTA_MEMORY, size);
    add_ids(&collector->watched, &unfinished);
    add_ids(&collector->due, &others);
    if (!list_is_linked(&collector->link))
        list_append(&server->collectors, &collector->link);
    return 0;
}

Ids collector_take(Collector *collector, uint64_t n) {
    Ids taken = {0};
    for (size_t i = 0; i < collector->due.n && n > 0; i++) {
        IdRange range = range_take(collector->due.ranges[i], n, false);
        ids_add_range(&taken, range.first, range.last);
        n -= range_size(range);
    }
    remove_ids(&collector->due, &taken);
    return taken;
}

void collector_wake(Collector *collector) {
    Call *call = TAKE_PTR(collector->call);
    if (!call)
        return;
    timer_stop(&call->timeout);
    call_proceed(call, call->next(call));
}

static void on_gathered(void *collector) {
    collector_wake(collector);
}

bool collector_gathers(Collector *collector) {
    Call *call = collector->call;
    if (collector->due.n == 0)
        return collector->watched.n > 0;
    if ((collector->watched.n < BACKLOG && ids_count(&collector->watched) < BACKLOG) ||
        collector->due.n >= BACKLOG || ids_count(&collector->due) >= BACKLOG)
        return false;
    if (!timer_is_started(&call->timeout))
        timer_start(&call->timeout, call->server->with.loop,
                    call->core->now.monotonic + GATHER_DELAY, on_gathered, collector);
    return true;
}

void collectors_note_changes(Server *server) {
    const Core *core = server->with.core;
    if (core->events[EVENT_CHANGED].n == 0)
        return;
    LIST_FOREACH (collector, &server->collectors, Collector, link) {
        _cleanup_ids_ Ids changed = {0}, ended = {0};
        const Ids *all = &core->events[EVENT_CHANGED];
        for (size_t i = 0; i < all->n; i++)
            ids_add_within(&changed, &collector->watched, all->ranges[i]);
        IDS_FOREACH (id, &changed) {
            const Task *task = core_find(core, id);
            if (!task || task_has_ended(task))
                ids_add(&ended, id);
        }
        if (ended.n == 0)
            continue;
        ids_normalize(&ended);
        remove_ids(&collector->watched, &ended);
        add_ids(&collector->due, &ended);
        if (collector->call && !collector_gathers(collector))
            collector_wake(collector);
    }
}
