/* The steps of a stop and of a retry that real processes cannot show exactly. */

#include "daemon/core/attempt.h"
#include "daemon/core/cancel.h"
#include "tests/support/fresh-core.h"

static void a_kill_is_tried_three_times_two_seconds_apart(_unused_ void **state) {
    TaskId id = rig_submit(core, "gpus=2 grace=10s"), next = rig_submit(core, "gpus=1");
    rig_turn(core);
    const Attempt *attempt = core_find(core, id)->attempt;
    core_cancel(core, IDS(id, id), &CANCEL_DEFAULT, NULL);
    rig_pass_time(core, 10 * USEC_PER_SEC - 1);

    for (unsigned n = 0; n < 3; n++) {
        assert_int_equal(attempt->n_kills, n);
        rig_pass_time(core, 1);
        assert_int_equal(attempt->n_kills, n + 1);
        rig_pass_time(core, 2 * USEC_PER_SEC - 1);
    }
    assert_false(attempt->stuck);
    rig_pass_time(core, 1);
    assert_true(attempt->stuck);

    assert_int_equal(core_find(core, next)->state, STATE_READY);
    rig_exit(core, id, 1);
    assert_int_equal(core_find(core, next)->state, STATE_RUNNING);
}

static void end_for(Task *task, Reason reason) {
    core_attempt_ended(core, task->attempt,
                       &(Ending){.outcome = {.exit_code = -1, .reason = reason}});
    rig_turn(core);
}

static void a_loss_is_retried_and_a_failure_to_start_is_not(_unused_ void **state) {
    Task *task = core_find(core, rig_submit(core, "retries=5 retry-delay=0"));
    rig_turn(core);
    end_for(task, REASON_LOST);
    assert_int_equal(task->state, STATE_RUNNING);
    end_for(task, REASON_START);
    assert_int_equal(task->state, STATE_FAILED);
}

static void the_back_off_doubles_up_to_five_minutes(_unused_ void **state) {
    static const usec_t seconds[] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300};
    Task *task = core_find(core, rig_submit(core, "retries=20"));
    rig_turn(core);
    for (size_t i = 0; i < ELEMENTSOF(seconds); i++) {
        end_for(task, REASON_OOM);
        rig_pass_time(core, seconds[i] * USEC_PER_SEC - 1);
        assert_int_equal(task->state, STATE_WAITING);
        rig_pass_time(core, 1);
        assert_int_equal(task->state, STATE_RUNNING);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CORE_TEST(a_kill_is_tried_three_times_two_seconds_apart),
        CORE_TEST(a_loss_is_retried_and_a_failure_to_start_is_not),
        CORE_TEST(the_back_off_doubles_up_to_five_minutes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
