/* Finds what a submit asks for that will have no effect, or not the one that it seems to have. The
 * submit still succeeds, and its reply gets the list "warnings". */
#pragma once

#include "daemon/bus/call.h"

/* `request` has just been staged, and gave `ids`. Those from `first` on are new. */
void warnings_for_submit(Call *call, const Dict *request, TaskId first, const Ids *ids);
/* For a `set` or `retry` of call->ids. */
void warnings_for_changes(Call *call, const Dict *changes, bool will_run_again);
