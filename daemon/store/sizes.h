/* Measures how much of the store each user's rows take, a part at a time. */
#pragma once

#include "daemon/store/database.h"

typedef struct UserSize {
    uid_t uid;
    uint64_t bytes;
} UserSize;

/* Start from a zeroed one. An environment counts for the first batch that has it. */
typedef struct StoreSizes {
    VECTOR(UserSize) users;
    TaskId from;        /* the first id that has not been measured */
    void *environments; /* a tsearch() tree of the ids of those that were counted */
    bool is_complete;
} StoreSizes;

/* Adds the next batches. It blocks for some milliseconds, or as long as one large batch takes. */
int store_sizes_read(StoreSizes *sizes, Database *db);
uint64_t store_sizes_of(const StoreSizes *sizes, uid_t uid);
void store_sizes_clear(StoreSizes *sizes);
