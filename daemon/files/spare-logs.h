/* The files that a worker prints to until a call needs them as its logs; see protocol/worker.h. */
#pragma once

#include "daemon/files/data.h"

/* Returns the folder for the worker's spares. NULL if it must make each call's logs itself, as the
 * data folder is on a file system that could block the daemon. */
char *spare_logs_folder(const Data *data, const Attempt *worker);
/* Makes its worker's spares the call's logs. Returns false if the worker has not made them yet. */
bool spare_logs_link(const Data *data, const Attempt *call);
