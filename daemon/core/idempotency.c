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

static void drop(IdempotencyLog *log, uint64_t number) {
    IdempotencyRecord *record = TAKE_PTR(log->ring[number % IDEMPOTENCY_RECORDS_KEPT]);
    if (!record)
        return;
    tdelete(record, &log->by_token, compare_tokens);
    dict_clear(&record->reply);
    free(record->token);
    free(record);
}

void idempotency_log_free(IdempotencyLog *log) {
    for (uint64_t i = 0; log && i < IDEMPOTENCY_RECORDS_KEPT; i++)
        drop(log, i);
    free(log);
}

uint64_t idempotency_log_end(const IdempotencyLog *log) {
    return log->end;
}

const IdempotencyRecord *idempotency_log_get(const IdempotencyLog *log, uint64_t number) {
    const IdempotencyRecord *record = log->ring[number % IDEMPOTENCY_RECORDS_KEPT];
    return record && record->number == number ? record : NULL;
}

const IdempotencyRecord *idempotency_log_find(const IdempotencyLog *log, uid_t uid,
                                              const char *token) {
    const IdempotencyRecord wanted = {.uid = uid, .token = (char *)token};
    IdempotencyRecord **found = tfind(&wanted, &log->by_token, compare_tokens);
    return found ? *found : NULL;
}

void idempotency_log_revoke(IdempotencyLog *log, uid_t uid, const char *token) {
    const IdempotencyRecord *record = idempotency_log_find(log, uid, token);
    if (record)
        drop(log, record->number);
}

void idempotency_log_add(IdempotencyLog *log, uint64_t number, uid_t uid, const char *token,
                         const Dict *reply) {
    idempotency_log_revoke(log, uid, token);
    drop(log, number);

    IdempotencyRecord *record = log->ring[number % IDEMPOTENCY_RECORDS_KEPT] =
        xnew(IdempotencyRecord);
    *record = (IdempotencyRecord){.number = number, .uid = uid, .token = xstrdup(token)};
    dict_assign(&record->reply, reply);
    if (!tsearch(record, &log->by_token, compare_tokens))
        out_of_memory();
    log->end = number + 1;
}
