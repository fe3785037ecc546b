/* The replies to the latest requests that had a token, so that one which is sent again after a lost
 * reply is not carried out twice. They form a ring: record N replaces record N -
 * IDEMPOTENCY_RECORDS_KEPT.
 */
#pragma once

#include "daemon/core/core.h"

#define IDEMPOTENCY_RECORDS_KEPT 4096

typedef struct IdempotencyRecord {
    uint64_t number;
    uid_t uid;
    char *token;
    Dict reply;
} IdempotencyRecord;

typedef struct IdempotencyLog IdempotencyLog;

IdempotencyLog *idempotency_log_new(void);
void idempotency_log_free(IdempotencyLog *log);

/* The number that the next record gets. Those from core->dirty.idempotency_log_from on are not
 * stored. */
uint64_t idempotency_log_end(const IdempotencyLog *log);
/* NULL if it has been replaced or revoked. */
const IdempotencyRecord *idempotency_log_get(const IdempotencyLog *log, uint64_t number);
const IdempotencyRecord *idempotency_log_find(const IdempotencyLog *log, uid_t uid,
                                              const char *token);

/* `number` is idempotency_log_end(), or for stored ones any rising numbers. */
void idempotency_log_add(IdempotencyLog *log, uint64_t number, uid_t uid, const char *token,
                         const Dict *reply);
void idempotency_log_revoke(IdempotencyLog *log, uid_t uid, const char *token);
