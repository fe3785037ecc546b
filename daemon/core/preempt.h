/* Pre-emption, as it happens to a victim.
 *
 * A victim that asked for --signal gets that first, and goes on for the time that it asked for.
 * Then it is stopped and requeued, or frozen. If it ends meanwhile it is requeued, whatever its
 * exit status, as it has presumably saved its state and left. Once it has been told to yield it
 * does so, even if the task that it made room for is cancelled. */
#pragma once

#include "daemon/core/core.h"

/* `cause` is the task that it yields to, or 0 for a booking. */
void attempt_preempt(Core *core, Attempt *attempt, PreemptMode mode, TaskId cause);

/* Requeues what is in the way of the bookings that are open: preemptible attempts, and those that
 * have outlasted the time limit by which they were let in. Others, such as those that started
 * before the booking was made, are left to end. */
void preempt_for_bookings(Core *core);
