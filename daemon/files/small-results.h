/* Reads many small results in one job on a thread, for a page of task records. */
#pragma once

#include "daemon/files/data.h"

typedef struct SmallResults SmallResults;

SmallResults *small_results_new(Data *data);
/* Not between small_results_read() and its `done`. */
void small_results_free(SmallResults *results);

/* Adds a task whose result is neither embedded nor gone. */
void small_results_add(SmallResults *results, const Task *task);
/* `uid` is the user who asks. `done` always gets 0, as each result may be missing by itself. */
void small_results_read(SmallResults *results, uid_t uid, void (*done)(void *userdata, int r),
                        void *userdata);
/* Adds under `key` the bytes of the result that was added as number `i`, from 0, unless its file
 * could not be read or does not have its checksum. */
void small_results_describe(const SmallResults *results, size_t i, const char *key, Dict *out);
