/* Prints the results of tasks, for `cgsched fetch` and `cgsched call`. */
#pragma once

#include "cli/output/library.h"

/* Waits for the selected tasks and prints each result in order; `as_lines` ends each with a newline
 * if it has none. Returns an exit code. */
int print_results(cgsched_client *client, const cgsched_options *selection, bool as_json,
                  bool as_lines);
