/* Adds up the disk space of a user's folder, as du does. */
#pragma once

#include "daemon/files/sealed.h"

/* The space of the files whose names begin with an attempt's ID.ATTEMPT. */
typedef struct AttemptUsage {
    FileKey key;
    uint64_t bytes;
    bool is_left_out; /* of the total */
} AttemptUsage;

typedef struct DiskUsage {
    uint64_t bytes;
    VECTOR(AttemptUsage) attempts; /* the caller lists those that it asks about, by rising id */
} DiskUsage;

/* It blocks. Fails only if descriptors or memory are short, or it is interrupted. */
int disk_usage_measure(DiskUsage *usage, const UserFolder *user_folder, Interrupt interrupt);
/* NULL if the attempt is not listed. */
AttemptUsage *disk_usage_find(const DiskUsage *usage, FileKey key);
