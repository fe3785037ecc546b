/* What attempts are charged, on a made-up clock, through a store in memory. */

#include "daemon/core/accounting.h"
#include "daemon/core/attempt.h"
#include "daemon/core/cancel.h"
#include "daemon/core/steer.h"
#include "daemon/core/waiter.h"
#include "daemon/store/charges.h"
#include "daemon/store/load.h"
#include "daemon/store/save.h"
#include "daemon/store/upgrade.h"
#include "tests/support/expect.h"
#include "tests/support/rig.h"

#define MINUTE (60 * USEC_PER_SEC)
#define HOUR (60 * MINUTE)
#define GIB_HOUR (UINT64_C(3600) << 20)
#define MSEC(time) ((time) / USEC_PER_MSEC)

static Core *core;
static Database db;
static uint64_t origin; /* the bucket at whose start each test begins */

static int setup(_unused_ void **state) {
    core = rig_new();
    origin = core->now.realtime / BUCKET_USEC;
    core->now.realtime = origin * BUCKET_USEC;
    return database_create(&db, NULL);
}

static int teardown(_unused_ void **state) {
    core_free(core);
    database_close(&db);
    return 0;
}

static void save(void) {
    assert_int_equal(database_save(&db, core), 0);
}

/* Loses what was not saved. The attempts are not adopted before the next turn. */
static void crash_for(usec_t time) {
    const Instant now = {core->now.monotonic + time, core->now.realtime + time};
    core_free(core);
    core = rig_new();
    core_set_time(core, now);
    assert_int_equal(database_load(&db, core), 0);
}

static void restart(void) {
    save();
    crash_for(0);
    rig_turn(core);
}

static void add_part(void *userdata, const Charge *charge) {
    Charge part, *sum = userdata;
    if (charge_clip(charge, sum->begin, sum->end, &part))
        charge_add(sum, &part);
}

/* A figure's sum over some buckets, counted from the origin. */
static uint64_t sum_over(Figure figure, uint64_t begin, uint64_t end) {
    Charge sum = {.begin = origin + begin, .end = origin + end};
    Charges unstored = {0};
    accounting_add_unstored(core, &unstored);
    for (size_t i = 0; i < unstored.all.n; i++)
        add_part(&sum, unstored.all.items[i]);
    charges_clear(&unstored);
    assert_int_equal(database_read_charges(&db, sum.begin, sum.end, add_part, &sum), 0);
    return sum.figures[figure];
}

static uint64_t total(Figure figure) {
    return sum_over(figure, 0, UINT32_MAX);
}

static void count_charge(void *n, _unused_ const Charge *charge) {
    ++*(size_t *)n;
}

static size_t count_rows(void) {
    size_t n = 0;
    save();
    assert_int_equal(database_read_charges(&db, 0, BUCKET_MAX, count_charge, &n), 0);
    return n;
}

static void set(TaskId id, const char *options) {
    _cleanup_dict_ Dict changes = {0};
    _cleanup_ids_ Ids changed = {0};
    rig_options(options, &changes);
    core_set(core, IDS(id, id), &changes, NULL, &changed);
    core_settle(core);
}

static void set_paused(TaskId id, bool paused) {
    _cleanup_ids_ Ids changed = {0};
    core_set_paused(core, IDS(id, id), paused, &changed);
    rig_turn(core);
}

static void end_with(TaskId id, Outcome outcome) {
    core_attempt_ended(core, core_find(core, id)->attempt, &(Ending){.outcome = outcome});
    rig_turn(core);
}

static void a_long_attempt_is_split_at_any_edge(_unused_ void **state) {
    rig_pass_time(core, 5 * MINUTE);
    rig_submit(core, "cpus=2 mem=4G gpus=0.5");
    rig_pass_time(core, 0);
    rig_pass_time(core, 1000 * HOUR);
    assert_int_equal(total(FIGURE_CPU), 2000 * HOUR);
    end_with(1, (Outcome){.reason = REASON_EXIT,
                          .usage = {.cpu = 500 * HOUR, .peak_memory = UINT64_C(1) << 30}});
    assert_int_equal(count_rows(), 3);

    assert_int_equal(total(FIGURE_CPU), 2000 * HOUR);
    assert_int_equal(total(FIGURE_GPU), 500 * HOUR);
    assert_int_equal(total(FIGURE_MEMORY), 4000 * GIB_HOUR);
    assert_int_equal(total(FIGURE_CPU_USED), 500 * HOUR);
    assert_int_equal(total(FIGURE_MEMORY_USED), 1000 * GIB_HOUR);
    assert_int_equal(sum_over(FIGURE_CPU, 0, 1), 20 * MINUTE);
    assert_int_equal(sum_over(FIGURE_CPU, 40, 48), 4 * HOUR);
    assert_int_equal(sum_over(FIGURE_CPU_USED, 40, 48), HOUR);
    assert_int_equal(sum_over(FIGURE_CPU, 3999, 5000), 40 * MINUTE);
    assert_int_equal(sum_over(FIGURE_TASKS, 0, 1), 1);
    assert_int_equal(sum_over(FIGURE_TASKS, 1, 5000), 0);
}

static void brief_tasks_share_a_row(_unused_ void **state) {
    rig_submit(core, "array=1-5000 cpus=4");
    rig_turn(core);
    for (TaskId id = 1; id <= 5000; id++) {
        rig_pass_time(core, 7);
        rig_exit(core, id, 0);
        save();
    }
    assert_int_equal(count_rows(), 1);
    assert_int_equal(total(FIGURE_TASKS), 5000);
    assert_int_equal(total(FIGURE_CPU), 5000 * 7 * 4);
}

static void each_attempt_counts_and_its_task_once(_unused_ void **state) {
    rig_submit(core, "retries=1 retry-delay=10m");
    rig_turn(core);
    rig_pass_time(core, HOUR);
    rig_exit(core, 1, 1);
    rig_pass_time(core, 10 * MINUTE);
    rig_pass_time(core, HOUR);
    core_cancel(core, IDS(1, 1), &(Cancel){STOP_KILL, REASON_CANCEL, .requeue = true}, NULL);
    rig_exit(core, 1, 1);
    restart();
    rig_pass_time(core, HOUR);
    rig_exit(core, 1, 0);

    _cleanup_ids_ Ids changed = {0}, spared = {0};
    core_clean(core, IDS(1, 1), &changed, &spared);
    restart();
    assert_int_equal(total(FIGURE_TASKS), 1);
    assert_int_equal(total(FIGURE_ATTEMPTS), 3);
    assert_int_equal(total(FIGURE_CPU), 3 * HOUR);
    assert_int_equal(total(FIGURE_WAITS), 3);
    assert_int_equal(total(FIGURE_WAITED), 0);
}

static void an_end_that_was_not_stored_counts_once(_unused_ void **state) {
    rig_submit(core, "cpus=1");
    rig_turn(core);
    save();
    rig_pass_time(core, HOUR);
    const Outcome outcome = {.reason = REASON_EXIT, .ended_at = core->now.realtime};
    end_with(1, outcome);
    crash_for(HOUR);
    rig_turn(core);
    end_with(1, outcome);
    assert_int_equal(total(FIGURE_ATTEMPTS), 1);
    assert_int_equal(total(FIGURE_CPU), HOUR);
}

static void changes_count_from_when_they_are_made(_unused_ void **state) {
    rig_submit(core, "cpus=1 mem=1G");
    rig_turn(core);
    const char *const changes[] = {"cpus=3", "mem=2G", "cpus=2", "priority=1"};
    for (size_t i = 0; i < ELEMENTSOF(changes); i++) {
        rig_pass_time(core, HOUR);
        set(1, changes[i]);
        restart();
    }
    set_paused(1, true);
    rig_pass_time(core, HOUR);
    for (int ended = 0; ended < 2; ended++) {
        assert_int_equal(total(FIGURE_CPU), (1 + 3 + 3 + 2 + 2) * HOUR);
        assert_int_equal(total(FIGURE_MEMORY), (1 + 1 + 2 + 2 + 2) * GIB_HOUR);
        assert_int_equal(sum_over(FIGURE_CPU, 3, 5), (1 + 3) * BUCKET_USEC);
        if (!ended)
            rig_exit(core, 1, 0);
    }
}

/* The next daemon knows of no wait, so it gives the CPUs back to the attempt, and only then hears
 * that it ended long before. */
static void a_blocked_attempt_holds_no_cpus_even_across_a_crash(_unused_ void **state) {
    rig_submit(core, "cpus=2 mem=1G");
    rig_submit(core, "hold");
    rig_turn(core);
    rig_pass_time(core, HOUR);
    Waiter waiter = {.caller = core_find(core, 1)->attempt};
    ids_add(&waiter.ids, 2);
    assert_int_equal(core_wait(core, &waiter, NULL), 0);
    save();
    rig_pass_time(core, HOUR);
    usec_t ended_at = core->now.realtime;
    core_wait_end(core, &waiter);
    ids_clear(&waiter.ids);

    crash_for(5 * HOUR);
    rig_turn(core);
    end_with(1, (Outcome){.reason = REASON_EXIT, .ended_at = ended_at});
    assert_int_equal(total(FIGURE_CPU), 2 * HOUR);
    assert_int_equal(total(FIGURE_MEMORY), 2 * GIB_HOUR);
}

static void a_share_by_memory_counts_as_its_part_of_the_gpu(_unused_ void **state) {
    rig_submit(core, "gpu-mem=4G");
    rig_turn(core);
    restart();
    rig_pass_time(core, 4 * HOUR);
    assert_int_equal(total(FIGURE_GPU), HOUR);
}

static void a_start_that_never_ran_is_free_and_its_task_waits_on(_unused_ void **state) {
    rig_submit(core, "hold");
    rig_pass_time(core, HOUR);
    _cleanup_ids_ Ids changed = {0};
    core_set_paused(core, IDS(1, 1), false, &changed);
    core_advance(core);
    core->now.realtime += MINUTE;
    core_attempt_abandoned(core, core_find(core, 1)->attempt);
    assert_int_equal(total(FIGURE_ATTEMPTS) + total(FIGURE_CPU), 0);
    rig_turn(core);
    assert_int_equal(total(FIGURE_TASKS), 1);
    assert_int_equal(total(FIGURE_WAITED), MSEC(MINUTE));
}

static void a_wait_runs_from_when_the_task_could_start(_unused_ void **state) {
    rig_submit(core, "cpus=4");
    rig_turn(core);
    core_drain(core, "");
    rig_submit(core, "cpus=0");
    rig_submit(core, "cpus=0 after=1");
    rig_submit(core, "cpus=0 begin=%" PRIu64, (core->now.realtime + 2 * HOUR) / USEC_PER_SEC);
    rig_submit(core, "cpus=0 hold");
    rig_pass_time(core, HOUR);
    rig_exit(core, 1, 0);
    rig_pass_time(core, HOUR);
    rig_pass_time(core, HOUR);
    set_paused(5, false);
    rig_pass_time(core, HOUR);
    restart();
    core_drain(core, NULL);
    rig_turn(core);
    restart();
    assert_int_equal(total(FIGURE_WAITS), 5);
    assert_int_equal(total(FIGURE_WAITED), MSEC((4 + 3 + 2 + 1) * HOUR));
    assert_int_equal(total(FIGURE_LONGEST_WAIT), MSEC(4 * HOUR));
}

static void a_remote_task_is_only_counted(_unused_ void **state) {
    core->policy.remote_slots = 1;
    rig_submit(core, "on=slurm cpus=64 mem=1G gpus=8");
    rig_turn(core);
    rig_pass_time(core, HOUR);
    end_with(1, (Outcome){.reason = REASON_EXIT, .usage.cpu = HOUR});
    for (Figure figure = 0; figure < FIGURE_COUNT; figure++)
        assert_int_equal(total(figure), figure == FIGURE_TASKS || figure == FIGURE_ATTEMPTS);
}

static void an_upgrade_charges_past_attempts_once(_unused_ void **state) {
    rig_submit(core, "cpus=2 gpu-mem=8G retries=2 retry-delay=0");
    rig_submit(core, "cpus=1");
    for (int i = 0; i < 2; i++) {
        rig_turn(core);
        rig_pass_time(core, HOUR);
        end_with(1, (Outcome){.reason = REASON_EXIT, .exit_code = 1, .usage.cpu = MINUTE});
    }
    rig_exit(core, 2, 0);
    save();
    database_delete(&db, TABLE_CHARGES, 0, BUCKET_MAX);
    database_delete(&db, TABLE_LIVE, 0, TASK_ID_MAX);
    db.version = 1;
    crash_for(HOUR);
    assert_int_equal(database_upgrade(&db, core), 0);
    rig_turn(core);
    rig_exit(core, 1, 0);

    assert_int_equal(total(FIGURE_TASKS), 2);
    assert_int_equal(total(FIGURE_ATTEMPTS), 4);
    assert_int_equal(total(FIGURE_CPU), (3 * 2 + 2) * HOUR);
    assert_int_equal(total(FIGURE_GPU), 90 * MINUTE);
    assert_int_equal(total(FIGURE_CPU_USED), 2 * MINUTE);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)
    const struct CMUnitTest tests[] = {
        TEST(a_long_attempt_is_split_at_any_edge),
        TEST(brief_tasks_share_a_row),
        TEST(each_attempt_counts_and_its_task_once),
        TEST(an_end_that_was_not_stored_counts_once),
        TEST(changes_count_from_when_they_are_made),
        TEST(a_blocked_attempt_holds_no_cpus_even_across_a_crash),
        TEST(a_share_by_memory_counts_as_its_part_of_the_gpu),
        TEST(a_start_that_never_ran_is_free_and_its_task_waits_on),
        TEST(a_wait_runs_from_when_the_task_could_start),
        TEST(a_remote_task_is_only_counted),
        TEST(an_upgrade_charges_past_attempts_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
