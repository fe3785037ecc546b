/* The replies to the latest requests that had a token, so that one which is sent again after a lost
 * reply is not carried out twice. Each user has their own latest, so that nobody can push out
 * another's. */
#pragma once

#include "daemon/core/core.h"

/* For each user. The newest record is kept whatever its size. */
#define IDEMPOTENCY_RECORDS_KEPT 4096
#define IDEMPOTENCY_BYTES_KEPT (64 << 20)

typedef struct IdempotencyRecord {
    uint64_t number; /* rises with each record */
    uint64_t slot;   /* its row in the store; it takes over that of a record that it pushes out */
    uid_t uid;
    char *token;
    Dict reply;
    Link link;  /* among its user's, oldest first */
    Link dirty; /* in IdempotencyChanges.records */
} IdempotencyRecord;

/* What has changed since idempotency_log_stored(). The slots are to be deleted first. */
typedef struct IdempotencyChanges {
    VECTOR(uint64_t) freed_slots;
    Link records;
} IdempotencyChanges;

typedef struct IdempotencyLog IdempotencyLog;

IdempotencyLog *idempotency_log_new(void);
void idempotency_log_free(IdempotencyLog *log);

/* The number that the next record gets. */
uint64_t idempotency_log_end(const IdempotencyLog *log);
const IdempotencyRecord *idempotency_log_find(const IdempotencyLog *log, uid_t uid,
                                              const char *token);

void idempotency_log_add(IdempotencyLog *log, uid_t uid, const char *token, const Dict *reply);
void idempotency_log_revoke(IdempotencyLog *log, uid_t uid, const char *token);
/* For the stored records, in the order of their numbers. */
void idempotency_log_restore(IdempotencyLog *log, uint64_t slot, uint64_t number, uid_t uid,
                             const char *token, const Dict *reply);

const IdempotencyChanges *idempotency_log_changes(const IdempotencyLog *log);
bool idempotency_log_is_dirty(const IdempotencyLog *log);
void idempotency_log_stored(IdempotencyLog *log);
