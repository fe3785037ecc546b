/* The index of ready tasks, against a plain search of them all. */

#include "daemon/core/cancel.h"
#include "daemon/sched/runqueue.h"
#include "tests/support/fresh-core.h"

#define N_TASKS 3000

typedef struct Room {
    uint64_t memory;
    usec_t time;
    size_t n_tests;
} Room;

static unsigned below(unsigned n) {
    static unsigned short seed[3];
    return (unsigned)nrand48(seed) % n;
}

static bool fits(void *userdata, const Need *need) {
    Room *room = userdata;
    room->n_tests++;
    return need->amounts.of[RESOURCE_MEMORY] <= room->memory && need->time_limit <= room->time;
}

static Spec *spec_of(TaskId id) {
    return core_find(core, id)->spec;
}

static Spec *search_all(const RunQueue *queue, const Spec *after, Room *room) {
    Spec *best = NULL;
    for (size_t i = 0; i < core->batches.n; i++) {
        Spec *spec = core->batches.items[i]->specs.items[0];
        if (spec->runqueue == queue && (!after || spec_goes_before(after, spec)) &&
            (!best || spec_goes_before(spec, best)) && fits(room, &spec->need))
            best = spec;
    }
    return best;
}

/* All are in one size class. */
static RunQueue *submit_many(void) {
    for (unsigned i = 0; i < N_TASKS; i++)
        rig_submit(core, "mem=%uM time=%us priority=%u", 1024 + below(1000), 1 + below(1000),
                   below(5));
    return spec_of(1)->runqueue;
}

static void it_finds_what_a_search_of_all_finds(_unused_ void **state) {
    const RunQueue *queue = submit_many();
    unsigned n_found = 0;
    for (TaskId id = 2; id < N_TASKS; id += 2) {
        core_cancel(core, IDS(id, id), &CANCEL_DEFAULT, NULL);
        Room room = {.memory = (uint64_t)(1020 + below(100)) << 20,
                     .time = below(100) * USEC_PER_SEC};
        const Spec *after = below(2) ? spec_of(1 + below(N_TASKS)) : NULL;
        const Spec *expected = search_all(queue, after, &room);
        assert_ptr_equal(runqueue_find(queue, after, fits, &room), expected);
        n_found += expected != NULL;
    }
    assert_in_range(n_found, N_TASKS / 10, N_TASKS / 2 - 10);
}

static void it_skips_what_cannot_fit(_unused_ void **state) {
    const RunQueue *queue = submit_many();
    Room room = {.memory = UINT64_MAX, .time = USEC_PER_SEC / 2};
    assert_null(runqueue_find(queue, NULL, fits, &room));
    assert_int_equal(room.n_tests, 1);

    TaskId last = rig_submit(core, "mem=1G time=100ms priority=-1");
    assert_ptr_equal(runqueue_find(queue, NULL, fits, &room), spec_of(last));
    assert_in_range(room.n_tests, 2, 150);
}

static void a_short_task_is_backfilled_from_behind_long_ones(_unused_ void **state) {
    rig_submit(core, "cpus=3 time=1h");
    rig_turn(core);
    TaskId wide = rig_submit(core, "cpus=4");
    for (unsigned i = 0; i < 100; i++)
        rig_submit(core, "time=%us", 7200 + i);
    TaskId brief = rig_submit(core, "time=1m");
    rig_turn(core);
    assert_int_equal(core->n_in[STATE_RUNNING], 2);
    assert_int_equal(core_find(core, brief)->state, STATE_RUNNING);
    assert_ptr_equal(core->reservation.spec, spec_of(wide));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CORE_TEST(it_finds_what_a_search_of_all_finds),
        CORE_TEST(it_skips_what_cannot_fit),
        CORE_TEST(a_short_task_is_backfilled_from_behind_long_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
