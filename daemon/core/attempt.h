/* An attempt's life: begun by dispatch, reported on by its executor, stopped in steps. */
#pragma once

#include "daemon/core/allocation.h"
#include "daemon/core/core.h"
#include "protocol/warning-signal.h"

/* Events from whoever runs it. `started` may be NULL. */
void core_attempt_running(Core *core, Attempt *attempt, const Instant *started);
/* Its main process has exited in time, and what it left lingers or its result is being sealed: it
 * can no longer time out or be paused. */
void core_attempt_exited(Core *core, Attempt *attempt);
void core_attempt_ended(Core *core, Attempt *attempt, const Ending *ending);
/* It never began and will not: its task goes back to where it was, or ends if it was being stopped.
 * Its number is used again. EFFECT_RELEASE follows, as after an end. */
void core_attempt_abandoned(Core *core, Attempt *attempt);
/* The same, and its task waits this long, for the reason given. */
void core_attempt_postponed(Core *core, Attempt *attempt, usec_t delay, const char *why);
/* Adds keys to its task's record, which stay until the task is reset. */
void core_attempt_note(Core *core, Attempt *attempt, const Dict *detail);
/* The executor has changed attempt->handle, which is to be stored. */
void core_attempt_touch(Core *core, Attempt *attempt);
/* The executor has taken the signals that were due. */
void core_attempt_signalled(Attempt *attempt);
/* Ends it as at its time limit, but with this message. */
void core_attempt_time_out(Core *core, Attempt *attempt, const char *message);
/* Lets a stop that Policy.kill_delay deferred go ahead. */
void core_attempt_proceed(Core *core, Attempt *attempt);

/* Call it after changing an attempt: it updates its allocation, its timer and its task's state. */
void attempt_update(Core *core, Attempt *attempt);

void attempt_set_cpus(Core *core, Attempt *attempt, uint64_t cpus);
/* To resume one that is suspended gives it its CPUs back, free or not. */
void attempt_set_paused(Core *core, Attempt *attempt, bool paused);
/* Says whether, from now on, its present pause is spared from counting against `max-time`. */
void attempt_excuse_pause(Core *core, Attempt *attempt, bool is_excused);

void attempt_signal(Core *core, Attempt *attempt, int signal, SignalTarget target);
/* Sends it the signal of --signal. */
void attempt_warn(Core *core, Attempt *attempt);
/* Stops or freezes it, as its `yielding` says. */
void attempt_yield(Core *core, Attempt *attempt);
/* Makes pre-emption the reason for its end, unless it is being stopped for another. */
void attempt_mark_preempted(Attempt *attempt);

/* Stops it at least as hard as `stop` says. The caller has set `stop_reason`, `requeue` and
 * `deferred`. */
void attempt_stop(Core *core, Attempt *attempt, Stop stop, usec_t grace);
void attempt_timer_due(Core *core, Attempt *attempt);
/* Carries out a stop that was deferred. */
void attempt_proceed(Core *core, Attempt *attempt);
/* `fault` is NULL if the worker is not to blame. */
void worker_restart(Core *core, Attempt *worker, Stop stop, const char *fault);
