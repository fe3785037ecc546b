/* Who is pre-empted for whom: against a search of all sets, and beside caps and bookings. */

#include "daemon/core/restore.h"
#include "daemon/core/steer.h"
#include "tests/support/fresh-core.h"

#define ANN RIG_UID
#define BOB (RIG_UID + 1)
#define EVE (RIG_UID + 2)
#define MOST_RUNNING 9
#define HOUR (3600 * USEC_PER_SEC)

#define submit(uid, ...) rig_submit_as(core, (uid), 0, __VA_ARGS__)

static unsigned below(unsigned n) {
    static unsigned short seed[3];
    return (unsigned)nrand48(seed) % n;
}

static CapAmounts user_cap;

static void configure_owner(_unused_ void *userdata, Owner *owner) {
    owner_set_limits(owner, user_cap);
}

/* Replaces the core with one of so many CPUs, 64G, and queues of low priority that yield. */
static void set_up(unsigned cpus, unsigned user_cpus) {
    static QueueRules queues[] = {
        {"spare", .priority = -1, .preempt_mode = PREEMPT_REQUEUE},
        {"cold", .priority = -1, .preempt_mode = PREEMPT_FREEZE},
        {"narrow", .cpus = UINT64_C(4) * MILLI},
    };
    Policy policy = core->policy;
    Machine machine = rig_machine();
    const Instant now = core->now;
    policy.rules.queues.items = queues;
    policy.rules.queues.n = ELEMENTSOF(queues);
    policy.configure_owner = configure_owner;
    user_cap = (CapAmounts){{(uint64_t)user_cpus * MILLI}};
    machine.total.of[RESOURCE_CPUS] = (uint64_t)cpus * MILLI;
    machine.total.of[RESOURCE_MEMORY] = UINT64_C(64) << 30;
    core_free(core);
    core = core_new(&machine, &policy, now);
}

static void next_second(void) {
    rig_pass_time(core, USEC_PER_SEC);
}

static bool runs(TaskId id) {
    return core_find(core, id)->state == STATE_RUNNING;
}

/* Bit N-1 for task N. */
static uint64_t victims(void) {
    uint64_t mask = 0;
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (attempt->yielding != PREEMPT_NEVER || attempt->suspended)
            mask |= UINT64_C(1) << (attempt->id - 1);
    return mask;
}

static void let_victims_go(void) {
    for (uint64_t mask = victims(); mask; mask &= mask - 1)
        rig_exit(core, (TaskId)__builtin_ctzll(mask) + 1, 0);
}

/* For ten hours. */
static void book(uid_t uid, usec_t delay, Resource resource, unsigned amount) {
    usec_t from = core->now.realtime + delay;
    Booking booking = {.from = from, .until = from + 10 * HOUR, .uid = uid};
    booking.amounts[resource] = (uint64_t)amount * MILLI;
    assert_int_equal(core_book(core, &booking, &(uint64_t){0}, NULL), 0);
}

typedef struct Size {
    unsigned cpus, memory; /* the latter is in G */
    bool yields, is_frozen;
} Size;

/* Of equally few, the set whose oldest member is youngest, and so on. 0 if none makes room. */
static uint64_t best_of_all_sets(const Size *running, unsigned n, Size lacking) {
    uint64_t best = 0;
    for (uint64_t set = 1; set < UINT64_C(1) << n; set++) {
        Size freed = {.yields = true};
        for (unsigned i = 0; i < n; i++)
            if (set >> i & 1) {
                freed.cpus += running[i].cpus;
                freed.memory += running[i].is_frozen ? 0 : running[i].memory;
                freed.yields &= running[i].yields;
            }
        uint64_t difference = set ^ best;
        int order = CMP(__builtin_popcountll(set), __builtin_popcountll(best))
                        ?: (set & difference & -difference ? 1 : -1);
        if (freed.yields && freed.cpus >= lacking.cpus && freed.memory >= lacking.memory &&
            (best == 0 || order < 0))
            best = set;
    }
    return best;
}

static void the_victims_are_those_that_a_search_of_all_sets_finds(_unused_ void **state) {
    unsigned n_with_several = 0, n_with_none = 0;
    for (unsigned round = 0; round < 500; round++) {
        Size running[MOST_RUNNING], sum = {0};
        for (unsigned i = 0; i < MOST_RUNNING; i++) {
            running[i] = (Size){1 + below(4), 1 + below(7), below(4) > 0, below(4) == 0};
            sum.cpus += running[i].cpus;
            sum.memory += running[i].memory;
        }
        set_up(sum.cpus, 0);
        for (const Size *size = running; size < running + MOST_RUNNING; size++) {
            submit(ANN, "cpus=%u mem=%uG queue=%s", size->cpus, size->memory,
                   !size->yields     ? "default"
                   : size->is_frozen ? "cold"
                                     : "spare");
            next_second();
        }
        const Size lacking = {1 + below(sum.cpus / 2), .memory = below(sum.memory / 2)};
        submit(BOB, "cpus=%u mem=%uG", lacking.cpus, 64 - sum.memory + lacking.memory);
        next_second();
        uint64_t expected = best_of_all_sets(running, MOST_RUNNING, lacking);
        assert_int_equal(victims(), expected);
        n_with_several += __builtin_popcountll(expected) > 2;
        n_with_none += expected == 0;
    }
    assert_true(n_with_several > 50 && n_with_none > 10);
}

static void one_large_old_victim_is_found_among_thousands(_unused_ void **state) {
    set_up(3040, 0);
    submit(ANN, "cpus=40 queue=spare");
    next_second();
    submit(ANN, "array=1-3000 queue=spare");
    next_second();
    submit(BOB, "cpus=60");
    next_second();
    assert_int_equal(core->n_in[STATE_CANCELLING], 21);
    assert_int_equal(core_find(core, 1)->state, STATE_CANCELLING);
}

static void a_victim_on_a_drained_gpu_is_no_gain(_unused_ void **state) {
    set_up(4, 0);
    submit(ANN, "array=1-2 gpus=1 queue=spare");
    next_second();
    core_drain_gpu(core, "GPU-b", "");
    submit(BOB, "array=1-2 gpus=1");
    next_second();
    assert_int_equal(victims(), 1);
}

static void victims_yield_beside_an_open_booking_of_another_user(_unused_ void **state) {
    set_up(4, 0);
    book(EVE, 0, RESOURCE_CPUS, 2);
    submit(ANN, "array=1-4 queue=spare");
    next_second();
    assert_int_equal(core->n_in[STATE_RUNNING], 2);
    TaskId urgent = submit(BOB, "time=1m");
    next_second();
    assert_int_equal(victims(), 1 << 1);
    assert_int_equal(core->n_in[STATE_RUNNING], 1);
    let_victims_go();
    assert_true(runs(urgent));
    assert_int_equal(core->n_in[STATE_RUNNING], 2);
}

static void a_booked_user_preempts_beyond_their_cap_up_to_the_booking(_unused_ void **state) {
    set_up(8, 2);
    book(EVE, 0, RESOURCE_GPUS, 1);
    submit(ANN, "array=1-8 queue=spare");
    next_second();
    TaskId first = submit(EVE, "array=1-2 cpus=3 gpus=1");
    next_second();
    assert_int_equal(victims(), 7 << 5);
    let_victims_go();
    assert_true(runs(first) && core_find(core, first)->attempt->is_borrower);
    assert_int_equal(victims(), 0);
}

static void small_tasks_do_not_pass_a_booked_task_that_is_over_its_cap(_unused_ void **state) {
    set_up(4, 2);
    book(EVE, 0, RESOURCE_GPUS, 1);
    submit(ANN, "array=1-5");
    submit(BOB, "array=1-5");
    next_second();
    TaskId booked = submit(EVE, "cpus=3 gpus=1");
    rig_exit(core, 1, 0);
    rig_exit(core, 2, 0);
    rig_exit(core, 6, 0);
    assert_true(runs(booked));
}

static void a_booking_does_not_requeue_the_tasks_of_another_booking(_unused_ void **state) {
    set_up(4, 0);
    submit(BOB, "cpus=2");
    next_second();
    book(ANN, 0, RESOURCE_CPUS, 2);
    book(EVE, HOUR, RESOURCE_CPUS, 2);
    next_second();
    submit(ANN, "array=1-2 queue=spare");
    next_second();
    rig_pass_time(core, HOUR);
    assert_int_equal(core->n_in[STATE_RUNNING], 3);
}

static void a_booking_requeues_the_task_that_outstayed_and_no_other(_unused_ void **state) {
    _cleanup_ids_ Ids changed = {0};
    set_up(4, 0);
    book(EVE, HOUR, RESOURCE_CPUS, 3);
    next_second();
    submit(ANN, "time=1m");
    next_second();
    TaskId innocent = submit(BOB, "time=1d");
    next_second();
    assert_true(runs(innocent));
    core_set_paused(core, IDS(1, 1), true, &changed);
    rig_pass_time(core, HOUR);
    assert_int_equal(victims(), 1);
}

static void only_a_short_task_takes_what_is_held_back_under_a_cap(_unused_ void **state) {
    set_up(8, 0);
    submit(ANN, "queue=narrow time=1h");
    next_second();
    TaskId large = submit(BOB, "queue=narrow cpus=4");
    TaskId slow = submit(ANN, "queue=narrow time=2h"), brief = submit(ANN, "queue=narrow time=1m");
    next_second();
    assert_true(!runs(slow) && runs(brief));
    rig_exit(core, brief, 0);
    rig_exit(core, 1, 0);
    assert_true(runs(large));
}

static void a_sweep_does_not_starve_its_owners_task_of_higher_priority(_unused_ void **state) {
    set_up(8, 2);
    submit(ANN, "array=1-9");
    next_second();
    TaskId large = submit(ANN, "cpus=2 priority=1");
    rig_exit(core, 1, 0);
    rig_exit(core, 2, 0);
    assert_true(runs(large));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CORE_TEST(the_victims_are_those_that_a_search_of_all_sets_finds),
        CORE_TEST(one_large_old_victim_is_found_among_thousands),
        CORE_TEST(a_victim_on_a_drained_gpu_is_no_gain),
        CORE_TEST(victims_yield_beside_an_open_booking_of_another_user),
        CORE_TEST(a_booked_user_preempts_beyond_their_cap_up_to_the_booking),
        CORE_TEST(small_tasks_do_not_pass_a_booked_task_that_is_over_its_cap),
        CORE_TEST(a_booking_does_not_requeue_the_tasks_of_another_booking),
        CORE_TEST(a_booking_requeues_the_task_that_outstayed_and_no_other),
        CORE_TEST(only_a_short_task_takes_what_is_held_back_under_a_cap),
        CORE_TEST(a_sweep_does_not_starve_its_owners_task_of_higher_priority),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
