/* The replies to the latest requests that had a token, so that one which is sent again after a lost
 * reply is not carried out twice. They form a ring: receipt N replaces receipt N - RECEIPTS_KEPT.
 */
#pragma once

#include "daemon/core/core.h"

#define RECEIPTS_KEPT 4096

typedef struct Receipt {
    uint64_t number;
    uid_t uid;
    char *token;
    Dict reply;
} Receipt;

typedef struct Receipts Receipts;

Receipts *receipts_new(void);
void receipts_free(Receipts *receipts);

/* The number that the next receipt gets. Those from core->dirty.receipts_from on are not stored. */
uint64_t receipts_end(const Receipts *receipts);
/* NULL if it has been replaced or revoked. */
const Receipt *receipts_get(const Receipts *receipts, uint64_t number);
const Receipt *receipts_find(const Receipts *receipts, uid_t uid, const char *token);

/* `number` is receipts_end(), or for stored ones any rising numbers. */
void receipts_add(Receipts *receipts, uint64_t number, uid_t uid, const char *token,
                  const Dict *reply);
void receipts_revoke(Receipts *receipts, uid_t uid, const char *token);
