/* Prefetched calls: an actor's brief calls go to its worker several at a time.
 *
 * Otherwise the worker would wait after each call for the daemon to wake, write the store and send
 * the next. A prefetched call has a stored attempt, but no `partner` until the call before it has
 * been answered. The worker may begin one only within a short time of the sending (see
 * protocol/worker.h). After that the runner gives the rest back, so a call that turns out to be
 * slow keeps no other from being cancelled or overtaken. */
#pragma once

#include "daemon/core/core.h"

/* Whether this call can follow those that the worker has been given in this turn. */
bool call_prefetch_suits(const Attempt *worker, const Spec *spec, uint32_t n_prefetched);
void call_prefetch_add(Attempt *worker, Attempt *call);
/* Keeps count of a worker's brief calls. */
void call_prefetch_note_end(const Core *core, const Attempt *call, bool answered);
/* NULL if the worker has no such prefetched call. */
Attempt *call_prefetch_find(const Attempt *worker, TaskId id);

/* The worker has answered its call, and gone on to this one. operations.c defines it. */
void core_call_promote(Core *core, Attempt *call);
