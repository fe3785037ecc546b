/* What a cancel or a halt did to each task, as a table or as JSON. */
#pragma once

#include "cli/output/library.h"

/* Prints a row for each task of the reply, in the order of their ids, and returns an exit code. If
 * the request `waited` for the tasks to end, one that is still there is a failure. */
int print_cancelled(const cgsched_record *reply, bool as_json, bool waited);
