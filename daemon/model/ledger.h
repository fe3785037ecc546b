/* A ledger: what one user makes the daemon hold, and how much of each kind they may.
 *
 * An object that is held on a user's behalf has a Debit for each kind, and clears it when it is
 * freed. A debit never fails, as what is restored from the store must be counted whatever the
 * limits have become. So whoever takes a request calls ledger_check() first.
 *
 * Unlike the rest of the model, a ledger is written by every part of the daemon, on the loop. */
#pragma once

#include "base/error.h"

typedef enum Quota {
    QUOTA_TASKS,       /* that have not ended */
    QUOTA_MEMORY,      /* bytes of the daemon's memory, for submits; see core/batch-quota.h */
    QUOTA_DISK,        /* bytes in the data folder and in the store; see files/quota.c */
    QUOTA_CONNECTIONS, /* on the socket and through a broker */
    QUOTA_DESCRIPTORS, /* other than those of connections */
    QUOTA_CALLS,       /* method calls that have not been answered */
    QUOTA_MESSAGES,    /* bytes of those calls, and of replies and signals not yet read */
    QUOTA_COUNT,
} Quota;

typedef struct Ledger {
    uint64_t used[QUOTA_COUNT];
    uint64_t limit[QUOTA_COUNT]; /* 0 for none */
} Ledger;

/* A zeroed one charges nothing. */
typedef struct Debit {
    uint64_t *used; /* in a ledger */
    uint64_t amount;
} Debit;

/* Its key in the reply of Info. */
const char *quota_key(Quota quota);

/* How much more is allowed; UINT64_MAX without a limit. */
static inline uint64_t ledger_room(const Ledger *ledger, Quota quota) {
    return ledger->limit[quota] > 0 ? saturating_sub(ledger->limit[quota], ledger->used[quota])
                                    : UINT64_MAX;
}

/* Fails unless `more` fits, with an error that names the limit and the way out. */
int ledger_check(const Ledger *ledger, Quota quota, uint64_t more, Error *error);
/* That error, whatever the ledger holds. */
int ledger_refuse(const Ledger *ledger, Quota quota, uint64_t more, Error *error);

static inline void debit_clear(Debit *debit) {
    if (debit->used)
        *debit->used -= debit->amount;
    *debit = (Debit){0};
}

/* Replaces what the debit stood for. */
static inline void debit_set(Debit *debit, Ledger *ledger, Quota quota, uint64_t amount) {
    debit_clear(debit);
    *debit = (Debit){&ledger->used[quota], amount};
    ledger->used[quota] += amount;
}

static inline void debit_add(Debit *debit, Ledger *ledger, Quota quota, uint64_t more) {
    debit_set(debit, ledger, quota, debit->amount + more);
}
