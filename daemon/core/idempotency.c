#include "daemon/core/idempotency.h"

#include <search.h>

typedef struct UserRecords {
    uid_t uid;
    Link records;
    size_t n, bytes;
} UserRecords;

struct IdempotencyLog {
    void *by_token, *users; /* tsearch() trees */
    uint64_t end;           /* above every number and every slot */
    IdempotencyChanges changes;
};

static int compare_tokens(const void *a, const void *b) {
    const IdempotencyRecord *x = a, *y = b;
    return x->uid != y->uid ? CMP(x->uid, y->uid) : strcmp(x->token, y->token);
}

static int compare_users(const void *a, const void *b) {
    return CMP(((const UserRecords *)a)->uid, ((const UserRecords *)b)->uid);
}

static UserRecords *records_of(IdempotencyLog *log, uid_t uid) {
    UserRecords **found = tfind(&(UserRecords){.uid = uid}, &log->users, compare_users);
    if (found)
        return *found;
    UserRecords *user = xnew(UserRecords);
    user->uid = uid;
    list_init(&user->records);
    if (!tsearch(user, &log->users, compare_users))
        out_of_memory();
    return user;
}

IdempotencyLog *idempotency_log_new(void) {
    IdempotencyLog *log = xnew(IdempotencyLog);
    list_init(&log->changes.records);
    return log;
}

static void record_free(void *userdata) {
    IdempotencyRecord *record = userdata;
    dict_clear(&record->reply);
    free(record->token);
    free(record);
}

void idempotency_log_free(IdempotencyLog *log) {
    if (!log)
        return;
    tdestroy(log->by_token, record_free);
    tdestroy(log->users, free);
    free(log->changes.freed_slots.items);
    free(log);
}

static void drop(IdempotencyLog *log, UserRecords *user, IdempotencyRecord *record) {
    user->n--;
    user->bytes -= record->reply.bytes.size;
    VECTOR_PUSH(&log->changes.freed_slots, record->slot);
    list_remove(&record->link);
    list_remove(&record->dirty);
    tdelete(record, &log->by_token, compare_tokens);
    record_free(record);
}

uint64_t idempotency_log_end(const IdempotencyLog *log) {
    return log->end;
}

static IdempotencyRecord *find(const IdempotencyLog *log, uid_t uid, const char *token) {
    const IdempotencyRecord wanted = {.uid = uid, .token = (char *)token};
    IdempotencyRecord **found = tfind(&wanted, &log->by_token, compare_tokens);
    return found ? *found : NULL;
}

const IdempotencyRecord *idempotency_log_find(const IdempotencyLog *log, uid_t uid,
                                              const char *token) {
    return find(log, uid, token);
}

void idempotency_log_revoke(IdempotencyLog *log, uid_t uid, const char *token) {
    IdempotencyRecord *record = find(log, uid, token);
    if (record)
        drop(log, records_of(log, uid), record);
}

static IdempotencyRecord *insert(IdempotencyLog *log, uid_t uid, const char *token,
                                 const Dict *reply) {
    UserRecords *user = records_of(log, uid);
    idempotency_log_revoke(log, uid, token);
    LIST_FOREACH (oldest, &user->records, IdempotencyRecord, link) {
        if (user->n < IDEMPOTENCY_RECORDS_KEPT &&
            user->bytes + reply->bytes.size <= IDEMPOTENCY_BYTES_KEPT)
            break;
        drop(log, user, oldest);
    }

    IdempotencyRecord *record = xnew(IdempotencyRecord);
    *record = (IdempotencyRecord){.uid = uid, .token = xstrdup(token)};
    dict_assign(&record->reply, reply);
    if (!tsearch(record, &log->by_token, compare_tokens))
        out_of_memory();
    list_append(&user->records, &record->link);
    user->n++;
    user->bytes += record->reply.bytes.size;
    return record;
}

void idempotency_log_add(IdempotencyLog *log, uid_t uid, const char *token, const Dict *reply) {
    IdempotencyRecord *record = insert(log, uid, token, reply);
    __auto_type freed = &log->changes.freed_slots;
    record->number = log->end++;
    record->slot = freed->n > 0 ? freed->items[--freed->n] : record->number;
    list_append(&log->changes.records, &record->dirty);
}

void idempotency_log_restore(IdempotencyLog *log, uint64_t slot, uint64_t number, uid_t uid,
                             const char *token, const Dict *reply) {
    IdempotencyRecord *record = insert(log, uid, token, reply);
    record->number = number;
    record->slot = slot;
    log->end = MAX(log->end, MAX(number, slot) + 1);
}

const IdempotencyChanges *idempotency_log_changes(const IdempotencyLog *log) {
    return &log->changes;
}

bool idempotency_log_is_dirty(const IdempotencyLog *log) {
    return !list_is_empty(&log->changes.records);
}

void idempotency_log_stored(IdempotencyLog *log) {
    log->changes.freed_slots.n = 0;
    LIST_FOREACH (record, &log->changes.records, IdempotencyRecord, dirty)
        list_remove(&record->dirty);
}
