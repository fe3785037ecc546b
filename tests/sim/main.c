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

/* Names something that no episode has come to yet; NULL if there is nothing. */
static const char *find_unreached(void) {
#define COUNT(member)                                                                              \
    { #member, tally.member }
    const struct {
        const char *name;
        uint64_t n;
    } counts[] = {COUNT(adoptions),
                  COUNT(refused_waits),
                  COUNT(heirs),
                  COUNT(recalls),
                  COUNT(archived),
                  COUNT(runs),
                  COUNT(downstream),
                  COUNT(growths),
                  COUNT(outgrown),
                  COUNT(warm_calls),
                  COUNT(prefetched_calls),
                  COUNT(borrowers),
                  COUNT(victims[PREEMPT_REQUEUE]),
                  COUNT(victims[PREEMPT_FREEZE])};
    for (size_t i = 0; i < ELEMENTSOF(counts); i++)
        if (counts[i].n == 0)
            return counts[i].name;
    for (Reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        if (tally.reasons[reason] == 0)
            return reason_names[reason];
    return NULL;
}

static void the_invariants_hold_after_every_step(_unused_ void **state) {
    uint64_t first = setting("SIM_FIRST", 1), seed = first;
    uint64_t n_steps = setting("SIM_STEPS", 300000);
    /* Some ends are so rare that any change to the steps can move them to later seeds. */
    for (; tally.steps < (find_unreached() ? 4 : 1) * n_steps; seed++)
        run(seed);
    printf("# seeds %" PRIu64 "-%" PRIu64 ": %" PRIu64 " steps, %" PRIu64 " starts, %" PRIu64
           " crashes, %" PRIu64 " prefetched starts, %" PRIu64 " recalls\n",
           first, seed - 1, tally.steps, tally.starts, tally.crashes, tally.heirs, tally.recalls);
}

static void it_reaches_every_way_to_end(_unused_ void **state) {
    if (find_unreached())
        fail_msg("no episode came to this: %s", find_unreached());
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
