/* Runs episodes, from the seed SIM_FIRST (1) on, until they have taken SIM_STEPS steps (300,000).
 * With SIM_SEED it replays that one episode, and prints each step. */

#include <signal.h>
#include <stdio.h>

#include "tests/sim/sim.h"
#include "tests/support/expect.h"

static char epitaph[128];

static uint64_t setting(const char *name, uint64_t fallback) {
    const char *text = getenv(name);
    return text && *text ? strtoull(text, NULL, 10) : fallback;
}

/* The core's own assertions end here too. */
static void name_the_seed(_unused_ int signal) {
    _unused_ ssize_t n = write(STDERR_FILENO, epitaph, strlen(epitaph));
    _exit(EXIT_FAILURE);
}

static uint64_t run(uint64_t seed) {
    snprintf(epitaph, sizeof(epitaph), "to replay it: make sim SIM_SEED=%" PRIu64 "\n", seed);
    signal(SIGABRT, name_the_seed);
    signal(SIGSEGV, name_the_seed);
    return sim_run_episode(seed, false);
}

static void the_invariants_hold_after_every_step(_unused_ void **state) {
    uint64_t first = setting("SIM_FIRST", 1), seed = first;
    for (uint64_t n_steps = setting("SIM_STEPS", 300000); tally.steps < n_steps; seed++)
        run(seed);
    printf("# seeds %" PRIu64 "-%" PRIu64 ": %" PRIu64 " steps, %" PRIu64 " starts, %" PRIu64
           " crashes, %" PRIu64 " prefetched starts, %" PRIu64 " recalls\n",
           first, seed - 1, tally.steps, tally.starts, tally.crashes, tally.heirs, tally.recalls);
}

static void it_reaches_every_way_to_end(_unused_ void **state) {
    for (Reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        if (tally.reasons[reason] == 0)
            fail_msg("no task ended with the reason %s", reason_names[reason]);
    assert_true(tally.adoptions > 0 && tally.refused_waits > 0 && tally.heirs > 0 &&
                tally.recalls > 0 && tally.archived > 0);
    assert_true(tally.growths > 0 && tally.outgrown > 0);
    assert_true(tally.borrowers > 0 && tally.victims[PREEMPT_REQUEUE] > 0 &&
                tally.victims[PREEMPT_FREEZE] > 0);
}

static void a_seed_replays_exactly(_unused_ void **state) {
    for (uint64_t seed = 1; seed <= 10; seed++) {
        uint64_t digest = run(seed);
        assert_int_not_equal(run(seed + 100), digest);
        assert_int_equal(run(seed), digest);
    }
}

int main(void) {
    if (setting("SIM_SEED", 0) > 0) {
        sim_run_episode(setting("SIM_SEED", 0), true);
        return 0;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_invariants_hold_after_every_step),
        cmocka_unit_test(it_reaches_every_way_to_end),
        cmocka_unit_test(a_seed_replays_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
