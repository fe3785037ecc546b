/* What copies.c does for the two kinds of read, in copies-part.c and copies-whole.c. */
#pragma once

#include "daemon/store/copies.h"

/* Adds a copy of the batch that a row of "history" describes, with no task filled in. */
int copies_add(Copies *copies, Database *db, const Value *summary, IdRange range, Batch **ret);
/* Fills in some of its tasks, and adds them as a span. */
int copies_add_tasks(Copies *copies, Database *db, Batch *batch, IdRange range);
