/* When a recurring task runs, with the system's real time zones. */

#include <time.h>

#include "daemon/config/time-zone.h"
#include "daemon/core/recurrence.h"
#include "daemon/core/submit.h"
#include "tests/support/fresh-core.h"

#define HOUR (3600 * USEC_PER_SEC)

static usec_t utc(const char *text) {
    struct tm time = {0};
    assert_non_null(strptime(text, "%F %R", &time));
    return (usec_t)timegm(&time) * USEC_PER_SEC;
}

static void turn_at(usec_t time) {
    core_set_time(core, (Instant){core->now.monotonic + 1, time});
    rig_turn(core);
}

/* Each run fails, which must not matter. `times` are in UTC, and end in NULL. */
static void expect_runs(const char *options, const char *const *times) {
    core->policy.utc_offset = time_zone_offset;
    turn_at(utc(times[0]) - HOUR);
    TaskId id = rig_submit(core, "%s begin=%" PRIu64, options, utc(times[0]) / USEC_PER_SEC);
    for (; *times; times++) {
        TaskId run = core->next_id;
        turn_at(utc(*times) - 1);
        assert_int_equal(core->next_id, run);
        turn_at(utc(*times));
        assert_int_equal(recurrence_last_run(core_find(core, id)), run);
        rig_exit(core, run, 1);
    }
}

#define EXPECT_RUNS(options, ...) expect_runs((options), (const char *[]){__VA_ARGS__, NULL})

static void it_keeps_its_hour_in_spring(_unused_ void **state) {
    EXPECT_RUNS("every=1d environ=TZ=Europe/Oslo", "2031-03-29 02:00", "2031-03-30 01:00",
                "2031-03-31 01:00");
}

static void a_skipped_time_runs_an_hour_later(_unused_ void **state) {
    EXPECT_RUNS("every=1d environ=TZ=:Europe/Oslo", "2031-03-29 01:30", "2031-03-30 01:30",
                "2031-03-31 00:30");
}

static void a_skipped_first_time_does_not_move_the_rest(_unused_ void **state) {
    EXPECT_RUNS("every=1d begin-shift=1h environ=TZ=Europe/Oslo", "2031-03-30 01:30",
                "2031-03-31 00:30");
}

static void a_repeated_time_runs_once(_unused_ void **state) {
    EXPECT_RUNS("every=1d env=TZ=America/New_York", "2031-11-01 05:30", "2031-11-02 05:30",
                "2031-11-03 06:30");
}

static void part_of_a_day_keeps_its_hours(_unused_ void **state) {
    EXPECT_RUNS("every=12h environ=TZ=CET-1CEST,M3.5.0,M10.5.0/3", "2031-10-25 13:00",
                "2031-10-26 02:00", "2031-10-26 14:00");
}

static void an_hour_is_elapsed_time(_unused_ void **state) {
    EXPECT_RUNS("every=1h environ=TZ=Europe/Oslo", "2031-10-26 00:00", "2031-10-26 01:00",
                "2031-10-26 02:00");
}

static void missed_times_become_one_run_after_the_last_has_ended(_unused_ void **state) {
    EXPECT_RUNS("every=1d environ=TZ=UTC", "2031-01-01 03:00");
    turn_at(utc("2031-01-09 12:00"));
    TaskId child = rig_submit_from(core, 3, "cpus=0");
    assert_int_equal(child, 4);
    rig_turn(core);
    rig_exit(core, 3, 0);
    turn_at(utc("2031-01-12 12:00"));
    assert_int_equal(core->next_id, 5);

    rig_exit(core, child, 0);
    rig_turn(core);
    rig_exit(core, 5, 0);
    rig_turn(core);
    assert_int_equal(core->next_id, 6);
    assert_int_equal(core_next_deadline(core).realtime, utc("2031-01-13 03:00"));
}

static void a_clock_that_was_far_ahead_does_not_stop_it(_unused_ void **state) {
    EXPECT_RUNS("every=1d environ=TZ=UTC", "2031-01-01 03:00");
    turn_at(utc("2099-01-01 03:00"));
    rig_exit(core, 3, 0);
    turn_at(utc("2031-01-01 12:00"));
    assert_int_equal(core->next_id, 4);
    turn_at(utc("2031-01-02 03:00"));
    assert_int_equal(core->next_id, 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CORE_TEST(it_keeps_its_hour_in_spring),
        CORE_TEST(a_skipped_time_runs_an_hour_later),
        CORE_TEST(a_skipped_first_time_does_not_move_the_rest),
        CORE_TEST(a_repeated_time_runs_once),
        CORE_TEST(part_of_a_day_keeps_its_hours),
        CORE_TEST(an_hour_is_elapsed_time),
        CORE_TEST(missed_times_become_one_run_after_the_last_has_ended),
        CORE_TEST(a_clock_that_was_far_ahead_does_not_stop_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
