#include "keeper/prefetch.h"

void line_join(Wards *wards, Ward *ward, usec_t patience) {
    wards->line_patience = patience;
    if (wards->n_standby == 0)
        wards->line_moved_at = clock_now(CLOCK_MONOTONIC);
    ward->standby = true;
    ward_move(ward, &wards->standby);
    wards->most_standby = ++wards->n_standby;
    if (ward->line <= wards->broken_line)
        line_recall(wards);
}

void line_leave(Wards *wards, Ward *ward) {
    wards->n_standby -= TAKE(ward->standby, false);
}

void line_proceed(Wards *wards, Ward *ward) {
    if (!ward || !ward->standby)
        return;
    line_leave(wards, ward);
    ward_move(ward, &wards->due);
    wards->line_moved_at = clock_now(CLOCK_MONOTONIC);
}

bool line_pass_on(Wards *wards, const Ward *ward) {
    Ward *next = LIST_FIRST(&wards->standby, Ward, stage);
    bool failed = ward->status != 0 || ward->failed_step != STEP_NONE;
    if (failed)
        wards->broken_line = MAX(wards->broken_line, ward->line);
    if (!next || next->line != ward->line)
        return false;
    if (failed)
        line_recall(wards);
    else if (ward->empty)
        line_proceed(wards, next);
    return ward->empty && wards->n_standby > wards->most_standby / 2;
}

void line_recall(Wards *wards) {
    LIST_DRAIN (ward, &wards->standby, Ward, stage) {
        line_leave(wards, ward);
        spawn_free(TAKE_PTR(ward->spawn));
        ward->recalled = true;
        wards->broken_line = MAX(wards->broken_line, ward->line);
        ward_make_news(wards, ward);
    }
}

usec_t line_deadline(const Wards *wards) {
    return wards->n_standby > 0 ? saturating_add(wards->line_moved_at, wards->line_patience)
                                : USEC_INFINITY;
}

void line_expire(Wards *wards) {
    if (line_deadline(wards) <= clock_now(CLOCK_MONOTONIC))
        line_recall(wards);
}
