/* Tasks as CSV, for `cgsched list --csv`. */
#pragma once

#include "cli/output/library.h"

/* Prints a row for each task, with a column for each parameter that any of them has. Returns a
 * negative errno from the client. */
int print_tasks_csv(cgsched_client *client, const cgsched_options *selection);
