#include "daemon/core/idempotency.h"

#include <search.h>

struct IdempotencyLog {
    IdempotencyRecord *ring[IDEMPOTENCY_RECORDS_KEPT];
    void *by_token; /* a tsearch() tree */
    uint64_t end;
};

static int compare_tokens(const void *a, const void *b) {
    const IdempotencyRecord *x = a, *y = b;
    return x->uid != y->uid ? CMP(x->uid, y->uid) : strcmp(x->token, y->token);
}

IdempotencyLog *idempotency_log_new(void) {
    return xnew(IdempotencyLog);
}

static void drop(IdempotencyLog *idempotency_log, uint64_t number) {
    IdempotencyRecord *idempotency_record =
        TAKE_PTR(idempotency_log->ring[number % IDEMPOTENCY_RECORDS_KEPT]);
    if (!idempotency_record)
        return;
    tdelete(idempotency_record, &idempotency_log->by_token, compare_tokens);
    dict_clear(&idempotency_record->reply);
    free(idempotency_record->token);
    free(idempotency_record);
}

void idempotency_log_free(IdempotencyLog *idempotency_log) {
    for (uint64_t i = 0; idempotency_log && i < IDEMPOTENCY_RECORDS_KEPT; i++)
        drop(idempotency_log, i);
    free(idempotency_log);
}

uint64_t idempotency_log_end(const IdempotencyLog *idempotency_log) {
    return idempotency_log->end;
}

const IdempotencyRecord *idempotency_log_get(const IdempotencyLog *idempotency_log,
                                             uint64_t number) {
    const IdempotencyRecord *idempotency_record =
        idempotency_log->ring[number % IDEMPOTENCY_RECORDS_KEPT];
    return idempotency_record && idempotency_record->number == number ? idempotency_record : NULL;
}

const IdempotencyRecord *idempotency_log_find(const IdempotencyLog *idempotency_log, uid_t uid,
                                              const char *token) {
    const IdempotencyRecord wanted = {.uid = uid, .token = (char *)token};
    IdempotencyRecord **found = tfind(&wanted, &idempotency_log->by_token, compare_tokens);
    return found ? *found : NULL;
}

void idempotency_log_revoke(IdempotencyLog *idempotency_log, uid_t uid, const char *token) {
    const IdempotencyRecord *idempotency_record = idempotency_log_find(idempotency_log, uid, token);
    if (idempotency_record)
        drop(idempotency_log, idempotency_record->number);
}

void idempotency_log_add(IdempotencyLog *idempotency_log, uint64_t number, uid_t uid,
                         const char *token, const Dict *reply) {
    idempotency_log_revoke(idempotency_log, uid, token);
    drop(idempotency_log, number);

    IdempotencyRecord *idempotency_record =
        idempotency_log->ring[number % IDEMPOTENCY_RECORDS_KEPT] = xnew(IdempotencyRecord);
    *idempotency_record =
        (IdempotencyRecord){.number = number, .uid = uid, .token = xstrdup(token)};
    dict_assign(&idempotency_record->reply, reply);
    if (!tsearch(idempotency_record, &idempotency_log->by_token, compare_tokens))
        out_of_memory();
    idempotency_log->end = number + 1;
}
