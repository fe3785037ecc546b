#include "daemon/core/call-prefetch.h"

#define BRIEF USEC_PER_MSEC
#define SHORTEST_STREAK 8
#define MOST_PREFETCHED 48
#define LARGEST_PAYLOAD 512 /* so that all fit into the pipe */

/* Calls with inputs have files to be staged first. With several workers, another might be free
 * sooner. */
bool call_prefetch_suits(const Attempt *worker, const Spec *spec, uint32_t n_prefetched) {
    return worker->n_brief_calls >= SHORTEST_STREAK + n_prefetched &&
           n_prefetched < MOST_PREFETCHED && task_batch(worker->task)->n_tasks == 1 &&
           worker->partner->task->spec->protocol && spec->protocol && spec->batch->edges.n == 0 &&
           spec->batch->sweep.n_rows == 0 && spec->payload.size <= LARGEST_PAYLOAD;
}

void call_prefetch_add(Attempt *worker, Attempt *call) {
    call->is_prefetched_call = true;
    call->prefetched_to = worker;
    list_append(&worker->prefetched_calls, &call->worker_link);
}

void call_prefetch_note_end(const Core *core, const Attempt *call, bool answered) {
    uint32_t *n = &call->partner->n_brief_calls;
    bool is_brief = answered && core->now.monotonic - call->started.monotonic <= BRIEF;
    /* One that only seemed slow, as the daemon was busy, must not end the streak. */
    *n = is_brief ? MIN(*n + 1, 2 * (SHORTEST_STREAK + MOST_PREFETCHED)) : *n / 2;
}

Attempt *call_prefetch_find(const Attempt *worker, TaskId id) {
    LIST_FOREACH (call, &worker->prefetched_calls, Attempt, worker_link)
        if (call->id == id)
            return call;
    return NULL;
}
