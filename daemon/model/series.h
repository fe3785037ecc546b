/* What an attempt used over time, in a fixed space.
 *
 * Its life is divided into at most SERIES_BINS bins of equal length, at first a second. When it
 * outgrows them, neighbours are merged and the length doubles. Samples may come at any pace, and
 * each metric at its own: a sample stands for all the time since the one before.
 *
 * To add a metric, add it to the enum and to the table in series.c, call series_add() for it, and
 * give it a row in cli/output/sparklines.c. */
#pragma once

#include "base/clock.h"
#include "protocol/dict.h"

#define SERIES_BINS 64
#define SERIES_FIRST_STEP USEC_PER_SEC

typedef enum Metric {
    METRIC_CPUS, /* CPU time, in microseconds */
    METRIC_MEMORY,
    METRIC_CACHE,
    METRIC_READ,
    METRIC_WRITE,
    METRIC_THROTTLED, /* microseconds, like the pressures */
    METRIC_CPU_PRESSURE,
    METRIC_MEMORY_PRESSURE,
    METRIC_IO_PRESSURE,
    METRIC_GPUS, /* for how long GPUs were busy, in microseconds */
    METRIC_GPU_MEMORY,
    METRIC_COUNT,
} Metric;

typedef struct Track {
    usec_t until;            /* the age of the attempt at the last sample; 0 if there was none */
    uint64_t last;           /* the value of that sample */
    float rate;              /* of a counter: its rise per second between the last two samples */
    float bins[SERIES_BINS]; /* a counter's rise, or a gauge's highest value */
} Track;

/* A zeroed one is empty. It holds no pointers, so its bytes can be saved. */
typedef struct Series {
    uint64_t n_doublings;
    Track tracks[METRIC_COUNT];
} Series;

/* Whether bytes that were read back are safe to use. */
bool series_is_valid(const Series *series);

/* `value` is a gauge's present value, or a counter's total since the start. A total that is lower
 * than the last counts as no rise. */
void series_add(Series *series, Metric metric, usec_t age, uint64_t value);
/* Has each gauge keep its last value until `age`. */
void series_extend_gauges(Series *series, usec_t age);

/* The rate that a counter did not exceed in nine tenths of the bins, or its average if that is
 * higher. Bins in which it stood still, as during a pause, are not counted. */
double series_busy_rate(const Series *series, Metric metric);

/* The stored form: two bytes for each bin, and nothing for a metric that was always 0. It is empty
 * if the CPU time was never sampled. */
void series_pack(const Series *series, Dict *packed);
/* Pushes a point for each bin of the stored form, as a task's record has them. */
void series_unpack(const Dict *packed, Dict *points);
