/* A job that measures how much of the store each user's rows take. */
#pragma once

#include "daemon/history/history.h"
#include "daemon/store/sizes.h"

/* `sizes` is zeroed, and belongs to the job until it is done. It never finishes at once. */
int history_measure(History *history, StoreSizes *sizes, Completion completion);
