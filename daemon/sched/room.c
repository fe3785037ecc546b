#include "daemon/sched/room.h"

Room room_new(const Core *core, Basis basis) {
    return (Room){core, basis, .load = pool_load(core, basis)};
}

void room_clear(Room *room) {
    VECTOR_CLEAR(&room->caps);
}

static CapCopy *copy_of(const Room *room, const Cap *cap) {
    for (size_t i = 0; cap->has_limit && i < room->caps.n; i++)
        if (room->caps.items[i].cap == cap)
            return &room->caps.items[i];
    return NULL;
}

void room_follow(Room *room, const Spec *spec) {
    CAP_FOREACH (cap, spec->batch->owner, spec->queue)
        if (cap->has_limit && !copy_of(room, cap))
            VECTOR_PUSH(&room->caps, (CapCopy){cap, cap_use(cap, room->basis)});
}

void room_change(Room *room, const Spec *spec, const Grant *grant, int sign) {
    load_change(&room->load, grant, sign);
    CAP_FOREACH (cap, spec->batch->owner, spec->queue) {
        CapCopy *copy = copy_of(room, cap);
        const CapAmounts part = cap_part(cap, grant);
        for (unsigned r = 0; copy && r < CAP_SIZE; r++)
            copy->used.of[r] += (uint64_t)sign * part.of[r];
    }
}

CapShortage room_cap_shortage(const Room *room, const Spec *spec, const Grant *wanted) {
    CAP_FOREACH (cap, spec->batch->owner, spec->queue) {
        const CapCopy *copy = copy_of(room, cap);
        CapShortage shortage = copy ? cap_shortage(cap, &copy->used, wanted) : (CapShortage){0};
        if (shortage.cap)
            return shortage;
    }
    return (CapShortage){0};
}

bool room_fits(const Room *room, const Spec *like, const Need *need, bool avoid_foreign) {
    const Core *core = room->core;
    if (pool_shortage(&core->machine, &room->load, need, avoid_foreign) != RESOURCE_COUNT ||
        (room->outlook &&
         outlook_conflict(core, room->outlook, &room->load, like, need, core->now.realtime)))
        return false;
    const Grant wanted = need_grant(core, like, need);
    return !room_cap_shortage(room, like, &wanted).cap;
}
