#include "daemon/model/series.h"

#include <endian.h>
#include <math.h>

#define MOST_DOUBLINGS 32
#define IDLE_SHARE 0.01 /* of the highest rate */

static const struct {
    const char *name; /* in records and in the store */
    bool is_counter;
    bool is_whole; /* it is reported without a fraction */
    double unit;   /* how much of a sample's value is reported as 1 */
} metrics[METRIC_COUNT] = {
    [METRIC_CPUS] = {"cpus", true, false, USEC_PER_SEC},
    [METRIC_MEMORY] = {"memory", false, true, 1},
    [METRIC_CACHE] = {"cache", false, true, 1},
    [METRIC_READ] = {"read", true, true, 1},
    [METRIC_WRITE] = {"write", true, true, 1},
    [METRIC_THROTTLED] = {"throttled", true, false, USEC_PER_SEC},
    [METRIC_CPU_PRESSURE] = {"cpu_pressure", true, false, USEC_PER_SEC},
    [METRIC_MEMORY_PRESSURE] = {"memory_pressure", true, false, USEC_PER_SEC},
    [METRIC_IO_PRESSURE] = {"io_pressure", true, false, USEC_PER_SEC},
    [METRIC_GPUS] = {"gpus", true, false, USEC_PER_SEC},
    [METRIC_GPU_MEMORY] = {"gpu_memory", false, true, 1},
};

static usec_t step_of(const Series *series) {
    return SERIES_FIRST_STEP << series->n_doublings;
}

bool series_is_valid(const Series *series) {
    if (series->n_doublings > MOST_DOUBLINGS)
        return false;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const Track *track = &series->tracks[metric];
        if (track->until > step_of(series) * SERIES_BINS || !isfinite(track->rate))
            return false;
        for (size_t i = 0; i < SERIES_BINS; i++)
            if (!isfinite(track->bins[i]) || track->bins[i] < 0)
                return false;
    }
    return true;
}

static float merged(Metric metric, float a, float b) {
    return metrics[metric].is_counter ? a + b : MAX(a, b);
}

static void double_step(Series *series) {
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        float *bins = series->tracks[metric].bins;
        for (size_t i = 0; i < SERIES_BINS; i++)
            bins[i] = 2 * i < SERIES_BINS ? merged(metric, bins[2 * i], bins[2 * i + 1]) : 0;
    }
    series->n_doublings++;
}

void series_add(Series *series, Metric metric, usec_t age, uint64_t value) {
    Track *track = &series->tracks[metric];
    age = MAX(age, track->until + 1);
    while (age > step_of(series) * SERIES_BINS) {
        if (series->n_doublings == MOST_DOUBLINGS)
            return;
        double_step(series);
    }

    bool is_counter = metrics[metric].is_counter;
    usec_t step = step_of(series);
    double slope = (double)saturating_sub(value, track->last) / (double)(age - track->until);
    for (size_t i = track->until / step; i * step < age; i++) {
        usec_t overlap = MIN(age, (i + 1) * step) - MAX(track->until, i * step);
        double part = is_counter ? slope * (double)overlap : (double)value;
        track->bins[i] = merged(metric, track->bins[i], (float)part);
    }
    track->rate = is_counter ? (float)(slope * USEC_PER_SEC / metrics[metric].unit) : 0;
    track->last = is_counter ? MAX(track->last, value) : value;
    track->until = age;
}

void series_extend_gauges(Series *series, usec_t age) {
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (!metrics[metric].is_counter)
            series_add(series, metric, age, series->tracks[metric].last);
}

static usec_t length_of(const Series *series) {
    return series->tracks[METRIC_CPUS].until;
}

/* A last bin that has only just begun would give a wild rate, so it joins the one before. */
static size_t count_points(const Series *series) {
    usec_t step = step_of(series), length = length_of(series);
    return length == 0 ? 0 : MAX((length + step / 2) / step, 1);
}

/* A gauge's highest value in the point, or a counter's rise per second. */
static double point_value(const Series *series, Metric metric, size_t point) {
    const Track *track = &series->tracks[metric];
    usec_t step = step_of(series), until = MIN((point + 1) * step, track->until);
    float value = track->bins[point];
    if (point + 1 == count_points(series) && point + 1 < SERIES_BINS) {
        value = merged(metric, value, track->bins[point + 1]);
        until = MIN((point + 2) * step, track->until);
    }
    if (!metrics[metric].is_counter)
        return value / metrics[metric].unit;
    return until > point * step
               ? value / metrics[metric].unit / usec_to_seconds(until - point * step)
               : 0;
}

static int compare_doubles(const void *a, const void *b) {
    return CMP(*(const double *)a, *(const double *)b);
}

double series_busy_rate(const Series *series, Metric metric) {
    double rates[SERIES_BINS];
    size_t n = count_points(series);
    for (size_t i = 0; i < n; i++)
        rates[i] = point_value(series, metric, i);
    qsort(rates, n, sizeof(double), compare_doubles);
    if (n == 0)
        return 0;
    size_t n_idle = 0;
    while (rates[n_idle] < IDLE_SHARE * rates[n - 1])
        n_idle++;
    double total = (double)series->tracks[metric].last / metrics[metric].unit;
    return MAX(rates[n_idle + DIV_ROUND_UP((n - n_idle) * 9, 10) - 1],
               total / usec_to_seconds(length_of(series)));
}

/* bfloat16: the upper half of a float, which is accurate to 0.4%. */
static uint16_t to_bfloat(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof(bits));
    return htole16((uint16_t)((bits + 0x8000) >> 16));
}

static double from_bfloat(const char *bytes) {
    uint16_t half;
    float value;
    memcpy(&half, bytes, sizeof(half));
    uint32_t bits = (uint32_t)le16toh(half) << 16;
    memcpy(&value, &bits, sizeof(value));
    return value > 0 && value < 0x1p62 ? value : 0;
}

static double as_reported(Metric metric, double value) {
    return metrics[metric].is_whole ? round(value) : round(value * 1000) / 1000;
}

void series_pack(const Series *series, Dict *packed) {
    size_t n = count_points(series);
    if (n == 0)
        return;
    dict_add_uint(packed, "step", step_of(series));
    dict_add_uint(packed, "length", length_of(series));
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        uint16_t values[SERIES_BINS];
        bool is_used = metric == METRIC_CPUS;
        for (size_t i = 0; i < n; i++) {
            values[i] = to_bfloat((float)as_reported(metric, point_value(series, metric, i)));
            is_used |= values[i] != 0;
        }
        if (is_used)
            dict_add_bytes(packed, metrics[metric].name, values, n * sizeof(uint16_t));
    }
}

void series_unpack(const Dict *packed, Dict *points) {
    usec_t step = dict_get_uint(packed, "step", 0), length = dict_get_uint(packed, "length", 0);
    DictEntry values[METRIC_COUNT];
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (!dict_find(packed, metrics[metric].name, &values[metric]))
            values[metric].size = 0;

    size_t n = values[METRIC_CPUS].size / sizeof(uint16_t);
    for (size_t i = 0; i < n; i++) {
        _cleanup_dict_ Dict point = {0};
        dict_add_double(&point, "at", usec_to_seconds(i * step));
        dict_add_double(&point, "seconds",
                        usec_to_seconds(i + 1 < n ? step : saturating_sub(length, i * step)));
        for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
            if (values[metric].size != n * sizeof(uint16_t))
                continue;
            double value =
                as_reported(metric, from_bfloat(values[metric].value + i * sizeof(uint16_t)));
            if (metrics[metric].is_whole)
                dict_add_uint(&point, metrics[metric].name, (uint64_t)value);
            else
                dict_add_double(&point, metrics[metric].name, value);
        }
        dict_push(points, &point);
    }
}
