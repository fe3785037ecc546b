/* From a task's options to what it needs, and whether it could ever have that. */
#pragma once

#include "daemon/core/core.h"

/* Like spec_parse(), and works out the need. Of the core it reads only `machine`, `policy` and the
 * names of the queues. */
void spec_init(Spec *spec, const Core *core, const Dict *options);

/* Adds a spec to a batch. It cannot fail, as stored options must load whatever the machine now
 * has. */
Spec *spec_new(Core *core, Batch *batch, const Dict *options);
void spec_free(Core *core, Spec *spec);
/* The options that a spec has after a `set`. */
void spec_changed_options(const Core *core, const Spec *spec, const Dict *changes, Dict *options);

/* Refuses options that make no sense together, or that could never be met for this owner. */
int spec_validate(const Core *core, Owner *owner, const Spec *spec, Error *error);
/* The same for options that are not parsed yet. */
int spec_check(const Core *core, Owner *owner, const Dict *options, Error *error);

/* Gives today's `default-grace` to the specs that have no grace of their own. */
void specs_update_grace(const Core *core, Batch *batch);
/* Looks again at needs that named a counted resource which the machine did not have. */
void specs_resolve_missing(Core *core, Batch *batch);

/* Splits "NAME=N", or "NAME" for one. The caller frees the name. */
int parse_counted(const char *text, char **ret_name, uint64_t *ret_amount, Error *error);

/* Refuses a list of variables, given as the option `key`, with one that is not NAME=VALUE. */
int check_assignments(const char *key, StringList assignments, Error *error);
