/* Chooses the limits for the next run of some tasks.
 *
 * A task that did not finish may have been about to need more, so a limit is lowered only if one
 * of them is done. A limit that fits well enough is kept, so that advice which is followed does not
 * change from run to run. */
#include "cli/advise/advise.h"

#define MIB ((double)(1 << 20))
#define MEMORY_MARGIN 1.25
#define LEAST_SPARE_MEMORY (32 * MIB) /* for the program's own code, which is page cache */
#define THRASHING 0.25                /* of the time lost to memory */
#define NEAR_LIMIT 0.9
#define TIME_MARGIN 2
#define CLOSE_ENOUGH 1.25

#define CPU_NOISE 0.15
#define SMALLEST_SHARE 0.25
#define SHORTEST_FOR_SHARE 10 /* seconds; a shorter task's start-up would be throttled */

static double round_up(double value, double step) {
    double rounded = (double)(uint64_t)(value / step) * step;
    return rounded < value ? rounded + step : rounded;
}

/* To an eighth of the power of two below it: 36M, 640M, 1152M, 3G. */
double round_memory(double bytes) {
    double step = MIB;
    while (step * 16 <= bytes)
        step *= 2;
    return round_up(bytes, step);
}

static double round_time(double seconds) {
    return round_up(seconds, seconds <= 600        ? 60
                             : seconds <= 3600     ? 300
                             : seconds <= 6 * 3600 ? 900
                                                   : 3600);
}

/* `least` is the lowest limit that still leaves a margin. */
static double settle(bool may_lower, double asked, double least, double ideal) {
    if (asked == 0)
        return may_lower ? ideal : 0;
    return asked >= least && (!may_lower || asked <= ideal * CLOSE_ENOUGH) ? asked : ideal;
}

static double suggest_memory(const Evidence *evidence) {
    double asked = evidence->asked.memory, used = evidence->used.memory;
    double ideal = round_memory(MAX(used * MEMORY_MARGIN, used + LEAST_SPARE_MEMORY));
    if (evidence->n_out_of_memory > 0)
        return MAX(round_memory(2 * (asked > 0 ? asked : used)), ideal);
    if (used == 0)
        return asked;

    /* Page cache that had to be read again and again was needed after all. */
    double lost = evidence->lost.of[BOTTLENECK_MEMORY];
    bool was_tight = lost > 0 && asked > 0 && evidence->peak_memory >= NEAR_LIMIT * asked;
    if (was_tight && lost >= THRASHING)
        return MAX(round_memory(2 * asked), ideal);
    /* The maximum of --mem auto is not what is reserved, so a high one wastes nothing. */
    bool may_lower = evidence->n_done > 0 && !was_tight && !evidence->memory_auto;
    return settle(may_lower, asked, used / NEAR_LIMIT, ideal);
}

/* A task without a time limit is not given one: it would gain nothing, and could be killed. */
static double suggest_time(const Evidence *evidence) {
    double asked = evidence->asked.time, used = evidence->used.time;
    if (asked == 0)
        return 0;
    if (evidence->n_timed_out > 0)
        return round_time(2 * asked);
    return settle(evidence->n_done > 0, asked, used * CLOSE_ENOUGH,
                  round_time(MAX(used * TIME_MARGIN, 1)));
}

static double suggest_cpus(const Evidence *evidence) {
    double asked = evidence->asked.cpus, used = evidence->used.cpus;
    if (evidence->lost.of[BOTTLENECK_CAP] > 0)
        return 2 * asked;
    /* One that had to wait for a CPU could not show how many it can use. */
    if (asked == 0 || (evidence->lost.of[BOTTLENECK_CPU] > 0 && used < asked))
        return asked;

    used = MAX(used, MIN(evidence->wanted_cpus, asked));
    double ideal = MAX(round_up(MAX(used - CPU_NOISE, 0), 1), 1);
    if (!evidence->pinned && evidence->used.time >= SHORTEST_FOR_SHARE)
        ideal = MIN(ideal, MAX(round_up(2 * used, SMALLEST_SHARE), SMALLEST_SHARE));
    if (ideal < asked)
        return evidence->n_done > 0 ? ideal : asked;
    return evidence->cpus_capped ? asked : ideal;
}

/* What was asked for has fitted, though the pool may have shrunk since. */
static double within(double value, double asked, double pool) {
    return pool > 0 ? MIN(value, MAX(pool, asked)) : value;
}

Advice suggest(const Evidence *evidence, Needs pool) {
    const Needs *asked = &evidence->asked;
    if (evidence->is_remote)
        pool = (Needs){0};
    Needs limits = {.cpus = within(suggest_cpus(evidence), asked->cpus, pool.cpus),
                    .memory = within(suggest_memory(evidence), asked->memory, pool.memory),
                    .time = suggest_time(evidence)};
    if (evidence->pinned)
        limits.cpus = (double)(uint64_t)limits.cpus;
    bool could_learn = !evidence->memory_auto && !evidence->is_remote && limits.memory > 0 &&
                       limits.memory != asked->memory;
    double most = within(MAX(asked->memory, 2 * limits.memory), asked->memory, pool.memory);
    return (Advice){limits, evidence->cpus_capped || limits.cpus != asked->cpus,
                    suggest_gpus(evidence, pool.gpu_memory), could_learn ? most : 0};
}
