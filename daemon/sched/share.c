#include "daemon/sched/share.h"

#include <math.h>

#define LEAST_STEPS 1000.0

double dominant_share(const Machine *machine, const Amounts *used) {
    double share = 0;
    for (Resource r = 0; r < RESOURCE_COUNTED; r++)
        if (used->of[r] > 0)
            share = MAX(share, (double)used->of[r] / (double)MAX(machine->total.of[r], 1));
    return share;
}

double share_decay(const Rules *rules, usec_t elapsed) {
    return rules->half_life > 0 ? exp2(-(double)elapsed / (double)rules->half_life) : 0;
}

double share_round(const Rules *rules, double past_share) {
    double step = M_LN2 / MAX(usec_to_seconds(rules->half_life), LEAST_STEPS);
    return floor(past_share / step) * step;
}
