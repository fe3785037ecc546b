#include "daemon/sched/forecast.h"

#include <math.h>

/* Differences below this are noise, and not worth a requeue. */
#define SMALLEST_NEED ((uint64_t)24 << 20)
/* The spread of the logarithm of the peaks that is assumed before it is seen, with the weight of
 * one run; and how many such deviations are allowed for. */
#define PRIOR_DEVIATION 0.1
#define DEVIATIONS 1.5
/* Bounds on the reservation, as multiples of the largest peak. */
#define LEAST_MARGIN 1.12
#define GREATEST_MARGIN 2.5

#define RUNS_FOR_DURATION 3
#define DURATION_MARGIN 1.1

uint64_t memory_round_up(uint64_t bytes) {
    uint64_t step = UINT64_C(1) << MAX(63 - __builtin_clzll(bytes | 1) - 4, 20);
    return DIV_ROUND_UP(MIN(bytes, (uint64_t)INT64_MAX / 2), step) * step;
}

/* The peaks of one kind are taken to be log-normal. The margin is wide while they are few or
 * scattered, and narrows as they agree. */
static uint64_t forecast_memory(const Observations *peaks, uint64_t largest) {
    double n = peaks->n, sum = 0, squares = 0;
    for (uint32_t i = 0; i < peaks->n; i++) {
        double value = log((double)MAX(peaks->values[i], SMALLEST_NEED));
        sum += value;
        squares += value * value;
    }
    double mean = sum / n;
    double variance = (PRIOR_DEVIATION * PRIOR_DEVIATION + squares - sum * mean) / n;
    double bound = exp(mean + DEVIATIONS * sqrt(MAX(variance, 0) * (1 + 1 / n)));
    double most = (double)MAX(largest, SMALLEST_NEED);
    return memory_round_up(
        (uint64_t)MIN(MIN(MAX(bound, most * LEAST_MARGIN), most * GREATEST_MARGIN), 0x1p61));
}

Forecast forecast_of(const Profile *profile) {
    Forecast forecast = {0};
    if (profile_n_runs(profile) > 0)
        forecast.memory = forecast_memory(&profile->past->memory, profile_largest(profile));
    if (profile->past && profile->past->gpu_memory.n > 0)
        forecast.gpu_memory = forecast_memory(&profile->past->gpu_memory,
                                              observations_max(&profile->past->gpu_memory));
    if (profile->past && profile->past->durations.n >= RUNS_FOR_DURATION) {
        double longest = usec_to_seconds(observations_max(&profile->past->durations));
        forecast.duration = (usec_t)(floor(longest * DURATION_MARGIN) + 1) * USEC_PER_SEC;
    }
    return forecast;
}

usec_t attempt_expected_end(const Core *core, const Attempt *attempt) {
    usec_t limit = attempt->task->spec->need.time_limit;
    usec_t usual = attempt->profile ? attempt->profile->forecast.duration : 0;
    usec_t began = attempt->started.monotonic + attempt->paused_for;
    usec_t end = limit > 0 ? began + limit : USEC_INFINITY;
    if (attempt->paused)
        return USEC_INFINITY;
    return usual > 0 && began + usual >= core->now.monotonic ? MIN(end, began + usual) : end;
}

usec_t attempt_expected_realtime(const Core *core, const Attempt *attempt) {
    usec_t end = attempt_expected_end(core, attempt);
    return end == USEC_INFINITY ? end
                                : core->now.realtime + saturating_sub(end, core->now.monotonic);
}
