/* The parts of a task's record, as text for a person. Appended text is not escaped, and may hold
 * any bytes. */
#pragma once

#include "base/units.h"
#include "cli/output/library.h"
#include "cli/output/terminal.h"
#include "protocol/ids.h"
#include "protocol/state.h"

/* These convert between the library's ranges and Ids. The first appends to `ids`. */
void record_ids(const cgsched_record *record, const char *key, Ids *ids);
void options_add_ids(cgsched_options *options, const char *key, const Ids *ids);
/* Appends "3,5-9"; `max_ranges` as for ids_format(). */
void format_ids(const cgsched_record *record, const char *key, size_t max_ranges, Buffer *out);

/* Appends a key of any type; a dictionary shows as "a=1, b=2". */
void format_value(const cgsched_record *record, const char *key, size_t max_ranges, Buffer *out);
/* Appends the record's "argv" as one would type it. A task without one is described instead, as "(a
 * stored file)". */
void format_command(const cgsched_record *task, Buffer *out);
/* The states in the order in which their counts are shown. */
extern const State counted_states[STATE_COUNT];
/* Appends "2 running, 40 ready" from a count under each state's name. */
void format_counts(const cgsched_record *counts, Buffer *out);

Formatted format_seconds(double seconds);
/* Unix seconds as local time. */
Formatted format_moment(double moment);
/* The user's name, or else the number. */
Formatted format_user(int64_t uid);
/* Caches a name for format_user(), to save a look-up. `name` is NULL for a user who has none. */
void format_learn_user(int64_t uid, const char *name);

static inline const char *plural(uint64_t n) {
    return n == 1 ? "" : "s";
}

static inline uint64_t task_id(const cgsched_record *task) {
    return (uint64_t)cgsched_record_int(task, "id", 0);
}

State task_state(const cgsched_record *task);
Reason task_reason(const cgsched_record *task);
/* The one state to show for a sweep, from a count under each state's name. */
State sweep_state(const cgsched_record *counts);
Colour state_colour(State state);
/* How long it has run so far; negative if it has not started. */
double task_elapsed(const cgsched_record *task);
