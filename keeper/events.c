#include "keeper/events.h"

#include <sys/syscall.h>

static void describe_end(const Ward *ward, Dict *state) {
    dict_add_int(state, "status", ward->status);
    dict_add_uint(state, "ended_at", ward->ended_at);
    dict_add_uint(state, "peak_memory", ward->peak_memory);
    dict_add_bool(state, "empty", ward->empty);
    if (ward->failed_step == STEP_NONE)
        return;
    dict_add_int(state, "step", ward->failed_step);
    dict_add_int(state, "errno", ward->cause);
    dict_add_string(state, "subject", ward->subject);
}

bool news_next(Wards *wards, Dict *state, Descriptors *descriptors) {
    wards->news_is_urgent &= !list_is_empty(&wards->news);
    if (!wards->news_is_urgent)
        return false;
    Ward *ward = LIST_POP(&wards->news, Ward, stage);
    dict_add_text(state, "op", ward->recalled ? KEEPER_RECALLED : KEEPER_STATE);
    dict_add_text(state, "name", ward->name);
    if (ward->recalled)
        return true;

    dict_add_int(state, "pid", ward->pid);
    dict_add_uint(state, "started_monotonic", ward->started_monotonic);
    dict_add_uint(state, "started_at", ward->started_at);
    if (ward->ended)
        describe_end(ward, state);

    /* Its pid cannot have been reused, as it has not been reaped. */
    if (!ward->ended && !ward->inherited)
        descriptors_add(descriptors, state, "pidfd", (int)syscall(SYS_pidfd_open, ward->pid, 0));
    for (int i = 0; i < KEEPER_HELD && ward->inherited; i++)
        (void)descriptors_add_copy(descriptors, state, KEEPER_HELD_KEY(i), ward->held[i]);
    ward->inherited = false;
    return true;
}
