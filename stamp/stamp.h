/* A stamp: what is known of the last run that wrote some set of outputs.
 *
 * Before a command runs, stamp_check() replaces the stamp by one that says that a run has begun.
 * Only stamp_record(), after a success, makes it count again. So no failure, cancel or crash in
 * between can leave a stamp that calls the outputs up to date. */
#pragma once

#include "base/error.h"
#include "protocol/dict.h"

/* For a check, the current folder must be the task's. docs/internals/stamps.md lists the keys. */
int stamp_check(const Dict *request, Dict *reply, Error *error);
int stamp_record(const Dict *request, Dict *reply, Error *error);
