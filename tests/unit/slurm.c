/* The parts of the Slurm executor that need no cluster. tests/slurm/ has the rest. */

#include <signal.h>
#include <sys/wait.h>

#include "daemon/exec/slurm-private.h"
#include "tests/support/expect.h"

#define SECONDS(n) ((n)*USEC_PER_SEC)
#define STARTED .started_at = SECONDS(1000)
#define EXITED(code) STARTED, .ended_at = SECONDS(1100), .exit_code = (code)
#define KILLED STARTED, .ended_at = SECONDS(1100), .exit_code = -1, .signal = SIGKILL

static void test_ends(_unused_ void **state) {
    static const struct {
        Sighting sighting;
        bool in_touch;
        Reason reason;
        int exit_code;
    } cases[] = {
        {{.state = "COMPLETED", EXITED(0)}, true, REASON_EXIT, 0},
        {{.state = "FAILED", .wait_status = SIGKILL, EXITED(3)}, true, REASON_EXIT, 3},
        {{.state = "FAILED", KILLED}, true, REASON_SIGNAL, -1},
        {{.state = "OUT_OF_MEMORY", KILLED}, true, REASON_OOM, -1},
        {{.state = "OUT_OF_MEMORY", EXITED(0)}, true, REASON_OOM, 0},
        {{.state = "TIMEOUT", STARTED}, true, REASON_TIMEOUT, -1},
        {{.state = "DEADLINE"}, true, REASON_TIMEOUT, -1},
        {{.state = "PREEMPTED", KILLED}, true, REASON_LOST, -1},
        {{.state = "NODE_FAIL", STARTED}, true, REASON_LOST, -1},
        {{.state = "BOOT_FAIL"}, true, REASON_LOST, -1},
        {{.state = "CANCELLED", EXITED(0), .termed_at = SECONDS(1001)}, true, REASON_CANCEL, 0},

        /* It had succeeded by the time that Slurm struck. */
        {{.state = "NODE_FAIL", EXITED(0)}, true, REASON_EXIT, 0},
        {{.state = "TIMEOUT", .over_at = SECONDS(1101), EXITED(0)}, true, REASON_EXIT, 0},
        /* It had not, but was gone before the signal came to the batch script. */
        {{.state = "TIMEOUT", .over_at = SECONDS(1100), EXITED(0)}, true, REASON_TIMEOUT, 0},
        {{.state = "PREEMPTED", .over_at = SECONDS(1099), EXITED(0)}, true, REASON_LOST, 0},
        {{.state = "COMPLETED", .over_at = SECONDS(1100), EXITED(0)}, true, REASON_EXIT, 0},
        /* The last record could not be written, or the first. */
        {{.state = "FAILED", .wait_status = W_EXITCODE(97, 0), STARTED}, true, REASON_EXIT, 97},
        {{.state = "FAILED", .wait_status = W_EXITCODE(97, 0)}, true, REASON_START, -1},
        {{.state = "COMPLETED"}, true, REASON_LOST, -1},

        /* Slurm has forgotten it. */
        {{EXITED(7)}, false, REASON_EXIT, 7},
        {{EXITED(0), .termed_at = SECONDS(1060)}, false, REASON_TIMEOUT, 0},
        {{STARTED, .termed_at = SECONDS(1060)}, false, REASON_TIMEOUT, -1},
        {{EXITED(1), .termed_at = SECONDS(1020)}, false, REASON_EXIT, 1},
        {{STARTED}, true, REASON_LOST, -1},
        {{0}, false, REASON_LOST, -1},
        {{0}, true, REASON_CANCEL, -1},
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        _cleanup_buffer_ Buffer message = {0};
        Outcome outcome;
        assert_false(sighting_is_live(&cases[i].sighting));
        sighting_judge(&cases[i].sighting, SECONDS(60), cases[i].in_touch, "/x", &outcome,
                       &message);
        if (outcome.reason != cases[i].reason || outcome.exit_code != cases[i].exit_code)
            fail_msg("case %zu: %s, %d", i, reason_names[outcome.reason], outcome.exit_code);
        assert_int_equal(message.size > 0, outcome.reason > REASON_SIGNAL);
    }
}

static void test_live_states(_unused_ void **state) {
    static const char *const names[] = {"PENDING", "SUSPENDED", "COMPLETING", "SOMETHING_NEW"};
    for (size_t i = 0; i < ELEMENTSOF(names); i++)
        assert_true(sighting_is_live(&(Sighting){.state = names[i], EXITED(0)}));
}

static int check_argument(const char *argument) {
    _cleanup_dict_ Dict options = {0};
    dict_add_string(&options, "on", "slurm");
    dict_add_list(&options, "sbatch", (StringList){argument, strlen(argument) + 1});
    return sbatch_check(&options, NULL);
}

static void test_pass_through(_unused_ void **state) {
    static const char *const taken[] = {"--qos=high", "-N2", "--exclusive", "--wait-all-nodes=1",
                                        "--cluster-constraint=x"};
    static const char *const reserved[] = {"--wrap=x", "--wra=x", "-a1-3", "--job=x", "-W"};
    static const char *const no_options[] = {"script.sh", "", "-", "--", "--=x"};
    for (size_t i = 0; i < ELEMENTSOF(taken); i++) {
        assert_int_equal(check_argument(taken[i]), 0);
        assert_int_equal(check_argument(reserved[i]), -EOPNOTSUPP);
        assert_int_equal(check_argument(no_options[i]), -EINVAL);
    }
}

static void test_zero_is_not_passed(_unused_ void **state) {
    _cleanup_dict_ Dict options = {0};
    _cleanup_buffer_ Buffer arguments = {0};
    static const char *const keys[] = {"cpus", "mem", "gpus", "time", "gpu-mem"};
    dict_add_string(&options, "on", "slurm");
    dict_add_bool(&options, "pin", false);
    for (size_t i = 0; i < ELEMENTSOF(keys); i++)
        dict_add_uint(&options, keys[i], 0);

    assert_int_equal(sbatch_check(&options, NULL), 0);
    sbatch_add_options(&options, &arguments);
    assert_int_equal(arguments.size, 0);
}

static void test_unknown_place(_unused_ void **state) {
    _cleanup_dict_ Dict options = {0};
    Error error;
    dict_add_string(&options, "on", "pbs");
    assert_int_equal(sbatch_check(&options, &error), -EINVAL);
    assert_contains(error.message, "'pbs'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ends),          cmocka_unit_test(test_live_states),
        cmocka_unit_test(test_pass_through),  cmocka_unit_test(test_zero_is_not_passed),
        cmocka_unit_test(test_unknown_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
