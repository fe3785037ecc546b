#include "daemon/model/charges.h"

#include <search.h>

static int compare_charges(const void *x, const void *y) {
    const Charge *a = x, *b = y;
    int order = CMP(a->end, b->end) ?: CMP(a->begin, b->begin);
    order = order ?: CMP(a->account.uid, b->account.uid) ?: CMP(a->account.gid, b->account.gid);
    return order ?: strcmp(a->account.queue, b->account.queue);
}

void charge_add(Charge *charge, const Charge *more) {
    for (Figure figure = 0; figure < FIGURE_COUNT; figure++) {
        uint64_t a = charge->figures[figure], b = more->figures[figure];
        charge->figures[figure] = figure == FIGURE_LONGEST_WAIT ? MAX(a, b) : saturating_add(a, b);
    }
}

void charges_add(Charges *charges, const Charge *charge) {
    Charge **found = tfind(charge, &charges->index, compare_charges);
    if (found) {
        charge_add(*found, charge);
        return;
    }

    size_t size = strlen(charge->account.queue) + 1;
    Charge *copy = xcalloc(1, sizeof(Charge) + size);
    *copy = *charge;
    copy->account.queue = memcpy(copy + 1, charge->account.queue, size);
    if (!tsearch(copy, &charges->index, compare_charges))
        out_of_memory();
    VECTOR_PUSH(&charges->all, copy);
}

/* The share of `amount` that `part` is of `whole`, to the nearest whole number. */
static uint64_t share_of(double amount, uint64_t part, uint64_t whole) {
    double share = (part == whole ? amount : amount * (double)part / (double)whole) + 0.5;
    return share < 0x1p64 ? (uint64_t)share : UINT64_MAX;
}

void charges_spread(Charges *charges, const Account *account, Figure figure, double amount,
                    usec_t since, usec_t until) {
    until = MAX(until, since + 1);
    uint64_t first = since / BUCKET_USEC, last = (until - 1) / BUCKET_USEC;
    const uint64_t ends[] = {first + 1, last, last + 1};

    /* Each part is a difference of running totals, so that the parts add up to the amount. */
    uint64_t begin = first, charged = 0;
    for (size_t i = 0; i < ELEMENTSOF(ends); i++) {
        if (ends[i] <= begin)
            continue;
        usec_t reached = ends[i] > last ? until : ends[i] * BUCKET_USEC;
        uint64_t total = share_of(amount, reached - since, until - since);
        Charge charge = {.begin = TAKE(begin, ends[i]), .end = ends[i], .account = *account};
        charge.figures[figure] = saturating_sub(total, charged);
        charged += charge.figures[figure];
        if (charge.figures[figure] > 0)
            charges_add(charges, &charge);
    }
}

void charges_clear(Charges *charges) {
    tdestroy(TAKE_PTR(charges->index), free);
    VECTOR_CLEAR(&charges->all);
}

bool charge_clip(const Charge *charge, uint64_t begin, uint64_t end, Charge *ret) {
    *ret = *charge;
    ret->begin = MAX(charge->begin, begin);
    ret->end = MIN(charge->end, end);
    if (ret->begin >= ret->end)
        return false;

    uint64_t length = charge->end - charge->begin;
    for (Figure figure = 0; ret->end - ret->begin < length && figure < FIGURE_COUNT; figure++) {
        double amount = (double)charge->figures[figure];
        ret->figures[figure] = share_of(amount, ret->end - charge->begin, length) -
                               share_of(amount, ret->begin - charge->begin, length);
    }
    return true;
}
