/* Turns attempts into charges (see model/charges.h), for `cgsched usage`.
 *
 * Charges gather in Dirty.charges, and so are stored in one transaction with the change that made
 * them. An attempt is charged when it ends. If its allocation changes, the time before is charged
 * earlier, but one change late: its executor may yet report that it had ended before the change.
 *
 * A wait runs from Task.ready_at. That is 0 for a task that has been able to start ever since its
 * submit or its `begin`, so that a plain sweep stores nothing for it. */
#pragma once

#include "daemon/core/core.h"

/* The attempt has been allocated resources, for the first time or anew. */
void accounting_note_allocation(Core *core, Attempt *attempt);
/* The attempt has ended, and its task has the outcome. */
void accounting_note_end(Core *core, const Attempt *attempt);
/* A task that has no attempt waits for nothing but resources; or it waits for something else. */
void accounting_note_ready(Core *core, Task *task);
void accounting_note_unready(Task *task);

/* These write and read a part of a stored row: of its `more`, and of the attempt in that. */
void accounting_save_task(const Task *task, Dict *more);
void accounting_restore_task(Task *task, const Dict *more);
void accounting_save_attempt(const Attempt *attempt, Dict *out);
void accounting_restore_attempt(Attempt *attempt, const Dict *from);

/* Notes what a running attempt has used so far, for accounting_add_unstored(). */
void accounting_note_measured(Attempt *attempt, const Usage *usage);
/* For how long it has kept its GPUs busy, summed over them. */
void accounting_note_gpu_time(Attempt *attempt, usec_t busy);
/* Adds all that the store lacks: the dirty charges, and running attempts as if they ended now. */
void accounting_add_unstored(const Core *core, Charges *charges);

/* Charges the ended attempts of a task from a store that kept no accounts. */
void accounting_charge_past(Core *core, const Task *task);
