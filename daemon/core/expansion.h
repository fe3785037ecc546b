/* A task's options with its sweep's placeholders, and the patterns in file names, filled in. */
#pragma once

#include "daemon/model/model.h"

/* Appends a string option of one row, with its placeholders filled in, and in "output" and "error"
 * the patterns that need no task: %a, %x and %%. */
void row_expand_file(const Sweep *sweep, uint64_t row, const Spec *spec, const char *key,
                     Buffer *out);
/* The same for a task, with all the patterns. False if the option is not set. */
bool task_expand(const Task *task, const char *key, Buffer *out);
/* The same for one of its attempts, counted from 1, which matters for %r. */
bool task_expand_attempt(const Task *task, uint32_t attempt, const char *key, Buffer *out);

/* The part of the option "cwd" that may have placeholders: what follows the option "folder". */
const char *cwd_after_folder(const Spec *spec);

/* Marks the options of a new task if its outputs have patterns. Tasks that an earlier release
 * stored lack the mark, and keep the names of their files. */
void expansion_mark_patterns(const Sweep *sweep, Dict *options);
/* Refuses a label, such as "name", that some row would make too long. */
int expansion_check_label(const Sweep *sweep, const Dict *options, const char *key, Error *error);

/* The most bytes that the values of one row add to these options together. `keys` ends in NULL. */
uint64_t expansion_most_added(const Sweep *sweep, const Dict *options, const char *const *keys);
/* Refuses options that would be very large once filled in. Call it before anything fills them. */
int expansion_check_size(const Sweep *sweep, const Dict *options, Error *error);

/* Appends the variables of "env-pattern" to a list. One that has %r is left out of the first
 * attempt, so that a script can tell a restart by whether it is set. */
void task_add_pattern_variables(const Task *task, Buffer *list);

/* Whether the command or its variables have {%}. */
bool expansion_uses_slot(const Sweep *sweep, const Spec *spec);
/* Refuses {%} in any other option. */
int expansion_check_slot(const Sweep *sweep, const Dict *options, Error *error);
