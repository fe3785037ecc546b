/* On a shared scheduler, each user has a cgroup above their tasks. It holds them to their caps, and
 * gives them what their tasks reserved when others want more. Their preemptible tasks, which may go
 * beyond the caps, have a second one, with as much memory again as the cap and what they reserved.
 *
 * These cgroups stay when they are empty, so that what a user's tasks left in /dev/shm still counts
 * against that user. */
#pragma once

#include "daemon/exec/local/run.h"

AttemptName user_cgroup_name(uid_t uid, bool preemptible);

/* Neither makes the cgroup. The second goes by the attempt's handle, and gives NULL if that names
 * none. */
UserCgroup *user_cgroup_get(Local *local, uid_t uid, bool preemptible);
UserCgroup *user_cgroup_of(Local *local, const Attempt *attempt);
void user_cgroups_free(Local *local);

/* Call before a process is started below it. Makes the cgroup, and gives it the present caps. */
int user_cgroup_prepare(UserCgroup *user_cgroup);
/* Brings all of them in line with their owners' caps and their tasks' reservations. */
void user_cgroups_update(Local *local);
/* Call in each turn. Does the same, at most 20 times a second, if the reservations may differ. */
void user_cgroups_follow_core(Local *local);

/* For a run that the OOM killer ended: its owner's memory cap, if that was the cause; else 0. */
uint64_t user_cgroup_cap_that_killed(const Run *run);
