/* Charges: what attempts reserved and used, summed for each account over periods of time.
 *
 * Time is cut into buckets. A charge covers one bucket or several in a row, and is spread evenly
 * over them. So an attempt of any length makes three at most: for its first bucket, for its last,
 * and for all those between. */
#pragma once

#include <sys/types.h>

#include "base/alloc.h"
#include "base/clock.h"

/* Every time zone's midnight is the start of a bucket. Stored charges depend on this length. */
#define BUCKET_USEC (15 * 60 * USEC_PER_SEC)
#define BUCKET_MAX (USEC_INFINITY / BUCKET_USEC)

/* In the order of the store's columns. */
typedef enum Figure {
    FIGURE_TASKS, /* that started for the first time */
    FIGURE_ATTEMPTS,
    FIGURE_CPU,          /* reserved, in CPU-microseconds */
    FIGURE_GPU,          /* reserved, in GPU-microseconds */
    FIGURE_MEMORY,       /* reserved, in KiB-seconds */
    FIGURE_CPU_USED,     /* in microseconds */
    FIGURE_MEMORY_USED,  /* each attempt's peak times its length, in KiB-seconds */
    FIGURE_WAITS,        /* how many attempts have a known wait */
    FIGURE_WAITED,       /* the sum of those waits, in milliseconds */
    FIGURE_LONGEST_WAIT, /* likewise; it is a maximum, not a sum */
    FIGURE_GPU_USED,     /* for how long GPUs were kept busy, in microseconds */
    FIGURE_COUNT,
} Figure;

typedef struct Account {
    uid_t uid;
    gid_t gid;
    const char *queue;
} Account;

typedef struct Charge {
    uint64_t begin, end; /* buckets since 1970; `end` is the first that it does not cover */
    Account account;
    uint64_t figures[FIGURE_COUNT];
} Charge;

/* A set with one charge for each period and account. Start from a zeroed one. */
typedef struct Charges {
    VECTOR(Charge *) all;
    void *index; /* a tsearch() tree */
} Charges;

/* Adds the figures of `more` to those of `charge`. */
void charge_add(Charge *charge, const Charge *more);

/* These copy the queue's name. The second spreads one figure's amount evenly over the time from
 * `since` to `until`. */
void charges_add(Charges *charges, const Charge *charge);
void charges_spread(Charges *charges, const Account *account, Figure figure, double amount,
                    usec_t since, usec_t until);
void charges_clear(Charges *charges);

/* The part of a charge that lies in the buckets from `begin` up to `end`. False if it has none. */
bool charge_clip(const Charge *charge, uint64_t begin, uint64_t end, Charge *ret);
