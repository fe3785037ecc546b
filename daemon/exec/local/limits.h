/* Decides how each of a run's limits is enforced: by a cgroup controller where there is one,
 * else by CPU affinity or by sampling. The task's record says which. */
#pragma once

#include "daemon/exec/local/state.h"

/* With the setting `strict`, refuses a limit that the kernel cannot enforce here. */
int limits_check(const Local *local, const Spec *spec, Error *error);
/* Adds to a list the limits that nothing will enforce here, each with its remedy on a second line.
 */
void limits_list_gaps(const Local *local, const Spec *spec, Buffer *gaps);
/* Adds how each limit would be enforced, for `info`. */
void limits_describe(const Local *local, Dict *enforced);
/* For a run that is about to begin. limits_set() does it, unless the start is prefetched. */
void limits_choose_cores(Run *run);
/* For a new cgroup. Adds to the keeper's request what the child must do itself. */
int limits_set(Run *run, Dict *request);
/* Works out the limits of a run that an earlier daemon started, without writing to its cgroup. */
void limits_adopt(Run *run);
/* Applies the attempt's present limits to a cgroup that is in use. */
void limits_change(Run *run);
/* Limits the memory of all tasks together to `local->pool_memory`. */
void limits_cap_pool(Local *local);
/* Adds the limits that each new process must set on itself to a request to the keeper. */
void limits_add_to_request(const Run *run, Dict *request);
