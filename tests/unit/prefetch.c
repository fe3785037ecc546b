/* When the core prefetches starts, and when it takes them back. */

#include "daemon/core/attempt.h"
#include "daemon/core/cancel.h"
#include "daemon/core/steer.h"
#include "daemon/sched/runqueue.h"
#include "tests/support/fresh-core.h"

static bool always(_unused_ void *userdata, _unused_ const Spec *spec) {
    return true;
}

static Attempt *first_of(const Link *list) {
    return LIST_FIRST(list, Attempt, prefetch_link);
}

/* Runs a sweep until twenty of its tasks have taken `time` each. Returns the next to end. */
static TaskId warm_up(const char *options, usec_t time) {
    core->policy.can_prefetch = always;
    core->policy.brief = USEC_PER_MSEC;
    TaskId id = rig_submit(core, "array=1-100 %s", options);
    rig_turn(core);
    for (TaskId end = id + 20; id < end; id++) {
        core->now.realtime += time;
        rig_exit(core, id, 0);
    }
    return id;
}

/* The executor's answer to a recall. */
static void give_back_all(void) {
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (attempt_is_recalled(attempt))
            core_attempt_abandoned(core, attempt);
    rig_turn(core);
}

static void prefetch_takes_nothing_and_takes_slots_in_order(_unused_ void **state) {
    for (TaskId id = warm_up("cpus=2 mem=1G", 0); id <= 100; id++) {
        assert_int_equal(core->prefetch_group.n_prefetched, MIN(8, saturating_sub(98, id)));
        assert_int_equal(core->load.amounts.of[RESOURCE_MEMORY], (id < 100 ? 2ULL : 1ULL) << 30);
        assert_int_equal(core_find(core, id)->state, STATE_RUNNING);
        rig_exit(core, id, 0);
    }
    assert_null(core->prefetch_group.spec);
}

static void a_throttle_counts_only_the_members(_unused_ void **state) {
    TaskId id = warm_up("cpus=0 max-running=1", 0);
    assert_int_equal(core->prefetch_group.n_prefetched, 4);
    assert_int_equal(first_of(&core->prefetch_group.prefetched)->id, id + 1);
    assert_int_equal(core->n_in[STATE_RUNNING], 1);
}

static void slow_tasks_form_no_line(_unused_ void **state) {
    warm_up("cpus=4", 2 * USEC_PER_MSEC);
    assert_int_equal(core->prefetch_group.n_prefetched, 0);
}

static void tasks_with_a_gpu_form_no_line(_unused_ void **state) {
    warm_up("gpus=1", 0);
    assert_int_equal(core->prefetch_group.n_prefetched, 0);
}

static void a_task_that_comes_first_gets_the_next_slot(_unused_ void **state) {
    TaskId id = warm_up("cpus=4", 0), urgent = rig_submit(core, "priority=1");
    rig_turn(core);
    assert_true(attempt_is_recalled(core_find(core, id + 1)->attempt));

    /* It may have begun, so its slot is not free until the executor has answered. */
    rig_exit(core, id, 0);
    assert_null(core_find(core, urgent)->attempt);
    give_back_all();
    assert_int_equal(core_find(core, urgent)->state, STATE_RUNNING);

    Task *next = core_find(core, id + 1);
    LIST_FOREACH (task, &next->spec->ready, Task, link)
        assert_ptr_equal(task, next++);
    assert_int_equal(core_find(core, id + 1)->n_attempts, 0);
}

static void a_task_that_cannot_use_the_slot_leaves_the_prefetch_alone(_unused_ void **state) {
    rig_submit(core, "resource=licence=2 name=licensed");
    rig_submit(core, "resource=licence=2 name=licensed");
    warm_up("", 0);
    assert_int_equal(core->prefetch_group.n_members, 3);
    assert_int_equal(core->prefetch_group.n_prefetched, 12);
    assert_int_equal(core->reservation.ahead.of[RESOURCE_CPUS], 3 * MILLI);
}

static void a_slot_that_another_task_frees_goes_to_the_first_prefetched(_unused_ void **state) {
    TaskId other = rig_submit(core, "cpus=2"), id = warm_up("cpus=2", 0);
    rig_exit(core, other, 0);
    assert_int_equal(core->prefetch_group.n_members, 2);
    assert_int_equal(core_find(core, id + 1)->state, STATE_RUNNING);
}

static void a_drain_recalls_the_prefetch(_unused_ void **state) {
    TaskId id = warm_up("cpus=4", 0);
    core_drain(core, "");
    rig_turn(core);
    give_back_all();
    rig_exit(core, id, 0);
    assert_true(list_is_empty(&core->attempts));
}

static void a_task_prefetched_is_cancelled_or_held_without_an_attempt(_unused_ void **state) {
    _cleanup_ids_ Ids changed = {0};
    TaskId id = warm_up("cpus=4", 0);
    core_cancel(core, IDS(id + 1, id + 1), &CANCEL_DEFAULT, NULL);
    core_set_paused(core, IDS(id + 2, id + 2), true, &changed);
    give_back_all();
    rig_exit(core, id, 0);

    const Task *cancelled = core_find(core, id + 1), *held = cancelled + 1;
    assert_true(cancelled->state == STATE_CANCELLED && cancelled->outcome.started_at == 0);
    assert_true(held->state == STATE_PAUSED && held->n_attempts == 0);
    assert_int_equal(core_find(core, id + 3)->state, STATE_RUNNING);
}

static void tasks_come_back_in_order_across_gaps(_unused_ void **state) {
    _cleanup_ids_ Ids odd = {0}, changed = {0};
    TaskId id = warm_up("cpus=1", 0);
    for (TaskId gap = id + 5; gap < 100; gap += 2)
        ids_add(&odd, gap);
    core_set_paused(core, &odd, true, &changed);
    give_back_all();
    for (TaskId end = id + 4; id < end; id++)
        rig_exit(core, id, 0);
    assert_true(core->prefetch_group.n_prefetched > 2);

    core_drain(core, "");
    rig_turn(core);
    give_back_all();
    core_set_paused(core, &odd, false, &changed);
    const Task *last = NULL;
    LIST_FOREACH (task, &core_find(core, id)->spec->ready, Task, link)
        assert_true(TAKE(last, task) < task);
}

static void a_result_to_seal_recalls_the_prefetch(_unused_ void **state) {
    TaskId id = warm_up("cpus=4", 0);
    core_attempt_exited(core, core_find(core, id)->attempt);
    assert_true(attempt_is_recalled(core_find(core, id + 1)->attempt));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CORE_TEST(prefetch_takes_nothing_and_takes_slots_in_order),
        CORE_TEST(a_throttle_counts_only_the_members),
        CORE_TEST(slow_tasks_form_no_line),
        CORE_TEST(tasks_with_a_gpu_form_no_line),
        CORE_TEST(a_task_that_comes_first_gets_the_next_slot),
        CORE_TEST(a_task_that_cannot_use_the_slot_leaves_the_prefetch_alone),
        CORE_TEST(a_slot_that_another_task_frees_goes_to_the_first_prefetched),
        CORE_TEST(a_drain_recalls_the_prefetch),
        CORE_TEST(a_task_prefetched_is_cancelled_or_held_without_an_attempt),
        CORE_TEST(tasks_come_back_in_order_across_gaps),
        CORE_TEST(a_result_to_seal_recalls_the_prefetch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
