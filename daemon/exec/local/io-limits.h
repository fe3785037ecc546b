/* A run's --io-max and --io-weight. Only the io controller can enforce them, so where it is
 * missing the submitter is warned, or refused. */
#pragma once

#include "daemon/exec/local/state.h"

/* How LIMIT_ON_IO or LIMIT_ON_IO_WEIGHT is enforced when a task asks for it. */
Enforcement io_limits_enforcement(const Local *local, Limit limit);
/* Refuses a rate that is too low. */
int io_limits_check(const Spec *spec, Error *error);
/* Adds to a list what will not be enforced, each with the remedy on a second line. */
void io_limits_list_gaps(const Local *local, const Spec *spec, Buffer *gaps);

/* Notes in the run how each is enforced. */
void io_limits_plan(Run *run);
/* For a new cgroup. */
int io_limits_set(const Run *run);
/* For a cgroup that is in use. */
void io_limits_change(Run *run);
/* A process cannot die while it waits for a throttled request, so call this with a kill. */
void io_limits_lift(Run *run);
