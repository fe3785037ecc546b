/* A recurring task, which has "every". It never runs itself. It waits, and at each of its times
 * submits a copy of itself as its child. So each run has a record, logs and a result of its own, a
 * run's failure does not touch the series, and a cancel of the series reaches its run.
 *
 * Its times are its "begin", or else its submit, plus a multiple of the period. The next is the
 * first after the last run was submitted, and waits until that run's subtree has ended. So any
 * number of missed times make one run. */
#pragma once

#include "daemon/core/core.h"

/* Refuses what cannot recur. `record` has the submit's edges. */
int recurrence_check(const Spec *spec, const Sweep *sweep, const Dict *record,
                     StringList environment, Error *error);

/* When its next run is due, which may be past. */
usec_t recurrence_next(const Core *core, const Task *task);
/* The id of its last run; or 0. */
TaskId recurrence_last_run(const Task *task);

/* Builds the submit request for a run. */
void recurrence_request(const Task *task, Dict *request);
void recurrence_note_run(Core *core, Task *task, TaskId run);
