/* Who may be pre-empted for a task, and which of them are. */
#pragma once

#include "daemon/sched/room.h"

typedef VECTOR(Attempt *) Attempts;

/* Whether the attempt can be told to yield now, whoever it would be for. */
bool attempt_can_yield(const Attempt *attempt);

/* Whether a task of `spec` has the right to displace one of `other` that is preemptible.
 * `is_borrower` says that the latter runs beyond its owner's caps. */
bool spec_outranks(const Core *core, const Spec *spec, const Spec *other, bool is_borrower);
/* How the attempt would yield to a task of the spec; PREEMPT_NEVER if it would not. */
PreemptMode yield_mode(const Core *core, const Attempt *attempt, const Spec *spec);

/* Takes out of the room what all the attempts that would yield to the spec give back, or only those
 * of the spec's own owner. Returns whether there are any. */
bool victims_take_all(const Core *core, const Spec *spec, bool only_own, Room *room);

/* Appends the fewest such attempts that make room for a task of the spec, and of equally few the
 * youngest. It takes them out of the room, in which the task must fit without all of them. */
void victims_choose(const Core *core, const Spec *spec, bool only_own, Room *room,
                    Attempts *victims);
