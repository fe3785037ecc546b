#include "daemon/store/charges.h"

/* The key begins with the end, so that a report on a recent period reads no older row. */
enum {
    COLUMN_END,
    COLUMN_BEGIN,
    COLUMN_UID,
    COLUMN_GID,
    COLUMN_QUEUE, /* with its NUL */
    COLUMN_FIGURES,
    COLUMN_COUNT = COLUMN_FIGURES + FIGURE_COUNT,
};

static_assert(COLUMN_COUNT <= MAX_COLUMNS, "a row of charges must fit in the buffers for rows");

typedef struct ChargesRead {
    ChargeVisit *visit;
    void *userdata;
} ChargesRead;

static int take_charge(void *userdata, const Value *row) {
    const ChargesRead *read = userdata;
    Charge charge = {.begin = row[COLUMN_BEGIN].number,
                     .end = row[COLUMN_END].number,
                     .account = {(uid_t)row[COLUMN_UID].number, (gid_t)row[COLUMN_GID].number,
                                 row[COLUMN_QUEUE].data}};
    if (charge.begin >= charge.end || !value_ends_with_nul(row[COLUMN_QUEUE]))
        return -EBADMSG;
    for (Figure figure = 0; figure < FIGURE_COUNT; figure++)
        charge.figures[figure] = row[COLUMN_FIGURES + figure].number;
    read->visit(read->userdata, &charge);
    return 0;
}

int database_read_charges(Database *db, uint64_t begin, uint64_t end, ChargeVisit *visit,
                          void *userdata) {
    return DATABASE_SELECT(db, TABLE_CHARGES, take_charge, (&(ChargesRead){visit, userdata}),
                           "WHERE end_bucket > ? AND first_bucket < ?", begin, end);
}

static void add_if_same_account(void *userdata, const Charge *stored) {
    Charge *sum = userdata;
    if (stored->account.gid == sum->account.gid && streq(stored->account.queue, sum->account.queue))
        charge_add(sum, stored);
}

static void add_charge(Database *db, Charge sum) {
    const Account *account = &sum.account;
    DATABASE_SELECT(db, TABLE_CHARGES, take_charge, (&(ChargesRead){add_if_same_account, &sum}),
                    "WHERE end_bucket = ? AND first_bucket = ? AND uid = ?", sum.end, sum.begin,
                    account->uid);

    Value row[COLUMN_COUNT] = {
        [COLUMN_END] = NUMBER(sum.end),
        [COLUMN_BEGIN] = NUMBER(sum.begin),
        [COLUMN_UID] = NUMBER(account->uid),
        [COLUMN_GID] = NUMBER(account->gid),
        [COLUMN_QUEUE] = value_of_bytes(account->queue, strlen(account->queue) + 1),
    };
    for (Figure figure = 0; figure < FIGURE_COUNT; figure++)
        row[COLUMN_FIGURES + figure] = NUMBER(sum.figures[figure]);
    database_put(db, TABLE_CHARGES, row, COLUMN_COUNT);
}

void database_add_charges(Database *db, const Charges *charges) {
    for (size_t i = 0; i < charges->all.n; i++)
        add_charge(db, *charges->all.items[i]);
}
