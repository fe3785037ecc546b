/* A copy of what is in use, of the pool and of some caps, on which to try "what if these left?". */
#pragma once

#include "daemon/sched/bookings.h"
#include "daemon/sched/caps.h"

typedef struct CapCopy {
    const Cap *cap;
    CapAmounts used;
} CapCopy;

typedef struct Room {
    const Core *core;
    Basis basis;
    Load load;
    VECTOR(CapCopy) caps;
    const Outlook *outlook; /* if room_fits() is to heed the bookings; else NULL */
} Room;

/* It follows no cap yet. */
Room room_new(const Core *core, Basis basis);
void room_clear(Room *room);
#define _cleanup_room_ _cleanup_(room_clear)

/* Makes it follow the spec's caps too. They must not have been left out of a room_change(). */
void room_follow(Room *room, const Spec *spec);
/* Adds a grant to a task of the spec, or with a `sign` of -1 takes it away. */
void room_change(Room *room, const Spec *spec, const Grant *grant, int sign);
/* Of those of the spec's caps that it follows. */
CapShortage room_cap_shortage(const Room *room, const Spec *spec, const Grant *wanted);
/* The need is that of `like`, or of another spec of its run queue. */
bool room_fits(const Room *room, const Spec *like, const Need *need, bool avoid_foreign);
