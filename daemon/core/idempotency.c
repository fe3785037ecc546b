#include "daemon/core/idempotency.h"

#include <search.h>

struct Receipts {
    Receipt *ring[RECEIPTS_KEPT];
    void *by_token; /* a tsearch() tree */
    uint64_t end;
};

static int compare_tokens(const void *a, const void *b) {
    const Receipt *x = a, *y = b;
    return x->uid != y->uid ? CMP(x->uid, y->uid) : strcmp(x->token, y->token);
}

Receipts *receipts_new(void) {
    return xnew(Receipts);
}

static void drop(Receipts *receipts, uint64_t number) {
    Receipt *receipt = TAKE_PTR(receipts->ring[number % RECEIPTS_KEPT]);
    if (!receipt)
        return;
    tdelete(receipt, &receipts->by_token, compare_tokens);
    dict_clear(&receipt->reply);
    free(receipt->token);
    free(receipt);
}

void receipts_free(Receipts *receipts) {
    for (uint64_t i = 0; receipts && i < RECEIPTS_KEPT; i++)
        drop(receipts, i);
    free(receipts);
}

uint64_t receipts_end(const Receipts *receipts) {
    return receipts->end;
}

const Receipt *receipts_get(const Receipts *receipts, uint64_t number) {
    const Receipt *receipt = receipts->ring[number % RECEIPTS_KEPT];
    return receipt && receipt->number == number ? receipt : NULL;
}

const Receipt *receipts_find(const Receipts *receipts, uid_t uid, const char *token) {
    const Receipt wanted = {.uid = uid, .token = (char *)token};
    Receipt **found = tfind(&wanted, &receipts->by_token, compare_tokens);
    return found ? *found : NULL;
}

void receipts_revoke(Receipts *receipts, uid_t uid, const char *token) {
    const Receipt *receipt = receipts_find(receipts, uid, token);
    if (receipt)
        drop(receipts, receipt->number);
}

void receipts_add(Receipts *receipts, uint64_t number, uid_t uid, const char *token,
                  const Dict *reply) {
    receipts_revoke(receipts, uid, token);
    drop(receipts, number);

    Receipt *receipt = receipts->ring[number % RECEIPTS_KEPT] = xnew(Receipt);
    *receipt = (Receipt){.number = number, .uid = uid, .token = xstrdup(token)};
    dict_assign(&receipt->reply, reply);
    if (!tsearch(receipt, &receipts->by_token, compare_tokens))
        out_of_memory();
    receipts->end = number + 1;
}
