/* Keeps the profiles (model/profile.h), and the needs of queued tasks in step with them.
 *
 * Tasks are of one kind if they have the same name, before its placeholders are filled in. Without
 * a name, they are if they have the same folder and the same command but for its numbers. */
#pragma once

#include "daemon/core/core.h"

/* Call before the spec joins a run queue: it brings its need up to date. And after it has left. */
void profile_add_spec(Core *core, Spec *spec);
void profile_remove_spec(Spec *spec);
/* NULL is allowed. */
void profile_unref(Core *core, Profile *profile);
/* Brings some of the outdated needs up to date, those that are next in line first. */
void profiles_refresh_specs(Core *core);

/* Gives a new attempt its profile, and its reservation of memory. */
void profile_begin_attempt(Core *core, Attempt *attempt);
/* Counts the attempt among the running ones, or with a `sign` of -1 stops counting it. */
void profile_count(Core *core, const Attempt *attempt, int sign);
/* It has needed more than before, or has stopped growing. */
void profile_note_need(Core *core, const Attempt *attempt, bool has_settled);
/* Learns from an attempt that has ended, and lets go of its profile. `outcome` is NULL if it never
 * began. */
void profile_end_attempt(Core *core, Attempt *attempt, const Outcome *outcome);

/* Marks for the store what was learnt from brief tasks, if that is due or if `now`. */
void profiles_flush(Core *core, bool now);
void profile_save(const Profile *profile, Dict *out);
void profile_restore(Core *core, uint64_t key, const Dict *from);
void profiles_free(Core *core);
