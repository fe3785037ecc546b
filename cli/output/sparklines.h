/* A task's series, drawn as a line of bars for each metric. */
#pragma once

#include "cli/output/library.h"

/* Prints nothing for a record without "series". */
void sparklines_print(const cgsched_record *record);
