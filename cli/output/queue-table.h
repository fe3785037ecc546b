/* The queue as a table. Both return a negative errno from the client. */
#pragma once

#include "cli/output/library.h"

/* A row for each task. */
int print_tasks(cgsched_client *client, const cgsched_options *selection);
/* A row for each submit that is unfinished or recent. Its cost does not depend on the queue's
 * length. */
int print_overview(cgsched_client *client);
