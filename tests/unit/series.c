/* The bounded series: samples at any pace, through its stored form to the points of a record. */
#include <math.h>

#include "daemon/model/series.h"
#include "tests/support/expect.h"

#define SECOND USEC_PER_SEC

typedef struct Points {
    size_t n, stored_size;
    double seconds[SERIES_BINS], cpus[SERIES_BINS], memory[SERIES_BINS];
    bool has_read;
} Points;

static double number(const Dict *point, const char *key) {
    DictEntry entry;
    return dict_find(point, key, &entry) ? dict_entry_double(&entry, -1) : -1;
}

static Points points_of(const Series *series) {
    _cleanup_dict_ Dict packed = {0}, array = {0};
    assert_true(series_is_valid(series));
    series_pack(series, &packed);
    series_unpack(&packed, &array);
    Points points = {.stored_size = packed.bytes.size};
    DICT_FOREACH (entry, &array) {
        const Dict point = dict_entry_dict(&entry);
        assert_true(points.n < SERIES_BINS);
        points.seconds[points.n] = number(&point, "seconds");
        points.cpus[points.n] = number(&point, "cpus");
        points.memory[points.n++] = number(&point, "memory");
        points.has_read |= dict_has(&point, "read");
    }
    return points;
}

static void assert_near(double actual, double expected) {
    if (fabs(actual - expected) > 0.005 * expected)
        fail_msg("%g is not near %g", actual, expected);
}

static void a_late_sample_is_spread_over_the_time_that_it_covers(_unused_ void **state) {
    Series series = {0};
    assert_int_equal(points_of(&series).n, 0);
    series_add(&series, METRIC_CPUS, 3 * SECOND / 2, 3 * SECOND);
    series_add(&series, METRIC_CPUS, 4 * SECOND, 3 * SECOND);
    series_add(&series, METRIC_READ, 4 * SECOND, 0);

    Points points = points_of(&series);
    assert_int_equal(points.n, 4);
    for (size_t i = 0; i < 4; i++)
        assert_near(points.cpus[i], (double[]){2, 1, 0, 0}[i]);
    assert_false(points.has_read);
}

static void a_last_moment_joins_the_point_before_it(_unused_ void **state) {
    Series series = {0};
    series_add(&series, METRIC_CPUS, 2 * SECOND, 2 * SECOND);
    series_add(&series, METRIC_CPUS, 2 * SECOND + 1000, 2 * SECOND + 50000);
    series_add(&series, METRIC_MEMORY, 2 * SECOND, 10);
    series_add(&series, METRIC_MEMORY, 2 * SECOND + 1000, 20);

    Points points = points_of(&series);
    assert_int_equal(points.n, 2);
    assert_near(points.seconds[1], 1.001);
    assert_near(points.cpus[1], 1.049);
    assert_near(points.memory[1], 20);
}

static void a_month_fits_and_keeps_its_total_and_its_peak(_unused_ void **state) {
    const usec_t month = SECOND * 3600 * 24 * 30, spike = 1000 * SECOND;
    Series series = {0};
    for (usec_t age = 2 * SECOND; age <= month; age += 2 * SECOND) {
        series_add(&series, METRIC_CPUS, age, age * 3 / 10);
        series_add(&series, METRIC_MEMORY, age, age == spike ? UINT64_C(1) << 40 : 1 << 20);
    }
    for (Metric metric = METRIC_CACHE; metric < METRIC_COUNT; metric++)
        series_add(&series, metric, month, UINT64_C(1) << 50);

    Points points = points_of(&series);
    assert_in_range(points.n, SERIES_BINS / 2, SERIES_BINS);
    assert_in_range(points.stored_size, 1, (2 * SERIES_BINS + 32) * METRIC_COUNT);
    double seconds = 0;
    for (size_t i = 0; i < points.n; i++) {
        seconds += points.seconds[i];
        assert_near(points.cpus[i], 0.3);
        assert_near(points.memory[i], i == 0 ? 0x1p40 : 0x1p20);
    }
    assert_near(seconds, usec_to_seconds(month));
}

static void a_counter_that_dips_is_not_counted_twice(_unused_ void **state) {
    Series series = {0};
    for (usec_t i = 0; i < 3; i++)
        series_add(&series, METRIC_CPUS, (i + 1) * SECOND, i == 1 ? 0 : SECOND);
    Points points = points_of(&series);
    assert_near(points.cpus[0] + points.cpus[1] + points.cpus[2], 1);
}

static void the_busy_rate_ignores_a_burst_but_not_a_phase(_unused_ void **state) {
    Series burst = {0}, phase = {0};
    series_add(&burst, METRIC_CPUS, SECOND, 8 * SECOND);
    series_add(&burst, METRIC_CPUS, 50 * SECOND, 57 * SECOND);
    assert_near(series_busy_rate(&burst, METRIC_CPUS), 1.14);
    series_add(&phase, METRIC_CPUS, 10 * SECOND, 80 * SECOND);
    series_add(&phase, METRIC_CPUS, 50 * SECOND, 120 * SECOND);
    assert_near(series_busy_rate(&phase, METRIC_CPUS), 8);
}

static void the_busy_rate_ignores_a_pause(_unused_ void **state) {
    Series series = {0};
    series_add(&series, METRIC_CPUS, 3 * SECOND, 12 * SECOND);
    series_add(&series, METRIC_CPUS, 60 * SECOND, 12 * SECOND);
    assert_near(series_busy_rate(&series, METRIC_CPUS), 4);
}

static void damaged_bytes_are_not_a_series(_unused_ void **state) {
    assert_false(series_is_valid(&(Series){.n_doublings = 64}));
    assert_false(series_is_valid(&(Series){.tracks[METRIC_READ].until = 65 * SECOND}));
    assert_false(series_is_valid(&(Series){.tracks[METRIC_CPUS].bins[3] = NAN}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_late_sample_is_spread_over_the_time_that_it_covers),
        cmocka_unit_test(a_last_moment_joins_the_point_before_it),
        cmocka_unit_test(a_month_fits_and_keeps_its_total_and_its_peak),
        cmocka_unit_test(a_counter_that_dips_is_not_counted_twice),
        cmocka_unit_test(the_busy_rate_ignores_a_burst_but_not_a_phase),
        cmocka_unit_test(the_busy_rate_ignores_a_pause),
        cmocka_unit_test(damaged_bytes_are_not_a_series),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
