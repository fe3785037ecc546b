/* Fair share: whose turn it is, among owners whose tasks are in queues of the same priority.
 *
 * An owner's share is the largest fraction that they hold of the CPUs, the memory or the GPUs.
 * Their past share is its exponential moving average, with the half-life of the settings. The owner
 * for whom the sum of the two, divided by their weight, is lowest goes first. */
#pragma once

#include "daemon/model/state.h"

double dominant_share(const Machine *machine, const Amounts *used);

static inline double fair_share_rank(const Owner *owner, double share) {
    return (share + owner->rounded_past) * MILLI / (double)owner->weight;
}

/* The part of a past share that is left after some time. */
double share_decay(const Rules *rules, usec_t elapsed);
/* Rounds it down to whole seconds of the whole machine, or to finer steps if the half-life is
 * short. So owners of brief tasks tie, and take turns. */
double share_round(const Rules *rules, double past_share);
