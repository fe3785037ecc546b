/* Corners of the core that few interleavings reach. */

#include "daemon/core/attempt.h"
#include "daemon/core/cancel.h"
#include "daemon/core/steer.h"
#include "daemon/core/submit.h"
#include "daemon/core/suspension.h"
#include "tests/support/fresh-core.h"

static State state_of(TaskId id) {
    return core_find(core, id)->state;
}

static void clean(TaskId first, TaskId last) {
    _cleanup_ids_ Ids changed = {0}, spared = {0};
    core_clean(core, IDS(first, last), &changed, &spared);
    rig_turn(core);
}

static TaskId start_from(TaskId parent) {
    TaskId id = rig_submit_from(core, parent, "cpus=0");
    rig_turn(core);
    return id;
}

static void a_cancel_reaches_through_a_cleaned_child(_unused_ void **state) {
    TaskId root = start_from(0), child = start_from(root), grandchild = start_from(child);
    rig_exit(core, child, 0);
    clean(child, child);
    core_cancel(core, IDS(root, root), &CANCEL_DEFAULT, NULL);
    assert_int_equal(state_of(grandchild), STATE_CANCELLING);

    rig_exit(core, root, 1);
    rig_exit(core, grandchild, 1);
    clean(root, grandchild);
    assert_int_equal(core->batches.n, 0);
}

static void a_requeue_does_not_outlast_a_halt(_unused_ void **state) {
    TaskId id = start_from(0);
    core_halt(core, &CANCEL_DEFAULT, NULL);
    core_cancel(core, IDS(id, id), &(Cancel){STOP_KILL, REASON_CANCEL, .requeue = true}, NULL);
    rig_exit(core, id, 1);
    assert_int_equal(core_n_unfinished(core), 0);
}

static void a_suspended_owners_tasks_wait(_unused_ void **state) {
    TaskId running = start_from(0);
    Owner *owner = task_batch(core_find(core, running))->owner;
    assert_true(core_suspend_owner(core, owner, "the account has expired", false));
    TaskId queued = start_from(0);
    assert_int_equal(state_of(running), STATE_RUNNING);
    assert_int_equal(state_of(queued), STATE_READY);
    assert_null(core_find(core, queued)->attempt);

    assert_true(core_suspend_owner(core, owner, NULL, false));
    rig_turn(core);
    assert_int_equal(state_of(queued), STATE_RUNNING);
}

static void a_soft_cancel_leaves_the_grace_alone(_unused_ void **state) {
    TaskId id = start_from(0);
    core_cancel(core, IDS(id, id), &CANCEL_DEFAULT, NULL);
    core_cancel(core, IDS(id, id), &(Cancel){STOP_SOFT, REASON_CANCEL, .grace = 0}, NULL);
    assert_int_equal(core_find(core, id)->attempt->grace, core->policy.default_grace);
}

static void a_call_cannot_be_set_to_hold_a_resource(_unused_ void **state) {
    rig_submit(core, "actor=a replicas=1");
    TaskId call = rig_submit(core, "actor=a payload=x");
    _cleanup_dict_ Dict changes = {0};
    Error error;
    rig_options("resource=licence=1", &changes);
    assert_int_equal(core_set_check(core, IDS(call, call), &changes, NULL, &error), -EINVAL);
    assert_contains(error.message, "a call holds no resources");
}

/* Or it would back off again after a restart, if the clock had been set back. */
static void the_end_of_a_back_off_is_stored(_unused_ void **state) {
    TaskId id = rig_submit(core, "retries=1 retry-delay=5s");
    rig_turn(core);
    rig_exit(core, id, 1);
    core_drain(core, "");
    core_stored(core);
    rig_pass_time(core, 5 * USEC_PER_SEC);
    assert_int_equal(state_of(id), STATE_READY);
    assert_true(core_find(core, id)->dirty);
}

/* The core has only the monotonic clock for it, and that stands still while the machine sleeps. */
static void an_hour_of_sleep_is_not_charged(_unused_ void **state) {
    TaskId id = rig_submit(core, "time=10m");
    rig_turn(core);
    core_set_time(core, (Instant){core->now.monotonic, core->now.realtime + 3600 * USEC_PER_SEC});
    rig_pass_time(core, 599 * USEC_PER_SEC);
    assert_int_equal(state_of(id), STATE_RUNNING);
    rig_pass_time(core, USEC_PER_SEC);
    assert_int_equal(state_of(id), STATE_CANCELLING);
}

static void sealing_does_not_count_against_the_time_limit(_unused_ void **state) {
    TaskId id = rig_submit(core, "time=1s");
    rig_turn(core);
    core_attempt_exited(core, core_find(core, id)->attempt);
    rig_pass_time(core, 60 * USEC_PER_SEC);
    rig_exit(core, id, 0);
    assert_int_equal(state_of(id), STATE_DONE);
}

static void assert_refused(const char *options, const char *why) {
    _cleanup_dict_ Dict request = {0};
    _cleanup_ids_ Ids ids = {0};
    Error error;
    rig_options(options, &request);
    const Caller caller = {.credentials.uid = RIG_UID};
    assert_int_equal(core_submit(core, &caller, &request, &ids, &error), -EINVAL);
    assert_contains(error.message, why);
}

static void a_call_that_its_protocol_cannot_carry_is_refused(_unused_ void **state) {
    rig_submit(core, "actor=l replicas=1");
    rig_submit(core, "actor=j replicas=1 protocol=json");
    assert_refused("actor=l payload=a\nb", "newline");
    assert_refused("actor=l rows=a\nb", "row 1: ");
    assert_refused("actor=j payload=\xff", "UTF-8");
    assert_int_equal(rig_submit(core, "actor=j payload=a\nb"), 3);
}

static void a_requeue_after_a_soft_cancel_revives_the_dependents(_unused_ void **state) {
    TaskId id = start_from(0), next = rig_submit(core, "after=1"),
           last = rig_submit(core, "after=2");
    core_cancel(core, IDS(id, id), &(Cancel){STOP_SOFT, REASON_CANCEL, .grace = 0}, NULL);
    assert_int_equal(state_of(last), STATE_FAILED);
    core_cancel(core, IDS(id, id), &(Cancel){STOP_KILL, REASON_CANCEL, .requeue = true}, NULL);
    assert_int_equal(state_of(next), STATE_WAITING);
    assert_int_equal(state_of(last), STATE_WAITING);
}

static void none_is_called_stuck_while_others_are_dying(_unused_ void **state) {
    rig_submit(core, "cpus=0 array=1-11");
    rig_turn(core);
    core_cancel(core, IDS(1, 11), &(Cancel){STOP_KILL, REASON_CANCEL, .grace = 0}, NULL);
    for (TaskId id = 1; id <= 10; id++) {
        rig_exit(core, id, 1);
        rig_pass_time(core, USEC_PER_SEC);
    }
    assert_false(core_find(core, 11)->attempt->stuck);
    rig_pass_time(core, 2 * USEC_PER_SEC);
    assert_true(core_find(core, 11)->attempt->stuck);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CORE_TEST(a_cancel_reaches_through_a_cleaned_child),
        CORE_TEST(a_requeue_does_not_outlast_a_halt),
        CORE_TEST(a_suspended_owners_tasks_wait),
        CORE_TEST(a_soft_cancel_leaves_the_grace_alone),
        CORE_TEST(a_call_cannot_be_set_to_hold_a_resource),
        CORE_TEST(the_end_of_a_back_off_is_stored),
        CORE_TEST(an_hour_of_sleep_is_not_charged),
        CORE_TEST(a_requeue_after_a_soft_cancel_revives_the_dependents),
        CORE_TEST(none_is_called_stuck_while_others_are_dying),
        CORE_TEST(sealing_does_not_count_against_the_time_limit),
        CORE_TEST(a_call_that_its_protocol_cannot_carry_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
