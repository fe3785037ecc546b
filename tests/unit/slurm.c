/* The parts of the Slurm executor that need no cluster. tests/slurm/ has the rest. */

#include <search.h>
#include <signal.h>
#include <sys/wait.h>

#include "daemon/exec/slurm/end.h"
#include "daemon/exec/slurm/job-status.h"
#include "daemon/exec/slurm/options.h"
#include "tests/support/expect.h"

#define SECONDS(n) ((n)*USEC_PER_SEC)
#define STARTED .started_at = SECONDS(1000)
#define EXITED(code) STARTED, .ended_at = SECONDS(1059), .exit_code = (code)
#define KILLED STARTED, .ended_at = SECONDS(1100), .exit_code = -1, .signal = SIGKILL

static void test_ends(_unused_ void **state) {
    static const struct {
        JobStatus job_status;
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

        /* Only COMPLETED is a success, whatever the record says. */
        {{.state = "NODE_FAIL", EXITED(0)}, true, REASON_LOST, 0},
        {{.state = "TIMEOUT", EXITED(0)}, true, REASON_TIMEOUT, 0},
        {{.state = "PREEMPTED", EXITED(0)}, true, REASON_LOST, 0},
        {{.state = "CANCELLED", EXITED(0)}, true, REASON_CANCEL, 0},
        {{.state = "FAILED", EXITED(0)}, true, REASON_LOST, -1},
        {{.state = "FAILED", .wait_status = SIGKILL, EXITED(0)}, true, REASON_SIGNAL, -1},
        {{.state = "COMPLETED", EXITED(3)}, true, REASON_EXIT, 3},
        /* Slurm requeued it, and the second run found the files of the first. */
        {{.state = "FAILED", .wait_status = W_EXITCODE(97, 0), EXITED(0)}, true, REASON_LOST, -1},
        {{.state = "FAILED", .wait_status = W_EXITCODE(97, 0), KILLED}, true, REASON_LOST, -1},
        {{.state = "FAILED", .wait_status = W_EXITCODE(97, 0), EXITED(97)}, true, REASON_EXIT, 97},
        /* The last record could not be written, or the first. */
        {{.state = "FAILED", .wait_status = W_EXITCODE(3, 0), STARTED}, true, REASON_EXIT, 3},
        {{.state = "FAILED", STARTED}, true, REASON_LOST, -1},
        {{.state = "COMPLETED", STARTED}, true, REASON_LOST, -1},
        {{.state = "FAILED", .wait_status = W_EXITCODE(97, 0)}, true, REASON_START, -1},
        {{.state = "COMPLETED"}, true, REASON_LOST, -1},

        /* Slurm has forgotten it. */
        {{EXITED(0)}, false, REASON_EXIT, 0},
        {{EXITED(7)}, false, REASON_EXIT, 7},
        {{EXITED(0), .termed_at = SECONDS(1020)}, false, REASON_LOST, -1},
        {{STARTED, .ended_at = SECONDS(1061)}, false, REASON_TIMEOUT, 0},
        {{.ended_at = SECONDS(1059)}, false, REASON_LOST, -1},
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
        assert_false(job_status_is_live(&cases[i].job_status));
        job_status_judge(&cases[i].job_status, SECONDS(60), cases[i].in_touch, "/x", &outcome,
                         &message);
        if (outcome.reason != cases[i].reason || outcome.exit_code != cases[i].exit_code)
            fail_msg("case %zu: %s, %d", i, reason_names[outcome.reason], outcome.exit_code);
        assert_int_equal(message.size > 0, outcome.reason > REASON_SIGNAL);
    }
}

static int compare_jobs(const void *a, const void *b) {
    return CMP(((const SlurmJob *)a)->ticket, ((const SlurmJob *)b)->ticket);
}

/* How the job with ticket 1 ended, by a query's output. A ";" ends the rows, and each record. */
static Outcome judge_answer(const char *answer) {
    Slurm slurm = {0};
    Cluster cluster = {.slurm = &slurm};
    SlurmJob job = {.ticket = 1, .cluster = &cluster, .asked = true};
    _cleanup_buffer_ Buffer output = {0}, message = {0};
    assert_non_null(tsearch(&job, &slurm.jobs, compare_jobs));
    for (; *answer; answer++)
        buffer_putc(&output, *answer == ';' ? '\0' : *answer);

    Outcome outcome;
    job_statuses_read(&cluster, &output);
    assert_false(job_status_is_live(&job.job_status));
    job_status_judge(&job.job_status, 0, true, "/x", &outcome, &message);
    tdelete(&job, &slurm.jobs, compare_jobs);
    return outcome;
}

#define ROW(id, state, status) #id "|" state "|" status "|n1|None|cgsched-1\n"
#define START ";1 start 1000.5 7 n1;"
#define END(how) "1 end 1001.5 " how " 0m0.1s 0m0.1s;"

static void test_answers(_unused_ void **state) {
    static const struct {
        const char *answer;
        Reason reason;
        int exit_code, signal;
    } cases[] = {
        {ROW(7, "COMPLETED", "0:0") START END("exit 0"), REASON_EXIT, 0, 0},
        {ROW(7, "COMPLETED", "0") START END("exit 0"), REASON_EXIT, 0, 0},
        /* Both formats of the status, and none. */
        {ROW(7, "FAILED", "0:9") START, REASON_SIGNAL, -1, SIGKILL},
        {ROW(7, "FAILED", "9") START, REASON_SIGNAL, -1, SIGKILL},
        {ROW(7, "FAILED", "9:0") START, REASON_EXIT, 9, 0},
        {ROW(7, "FAILED", "2304") START, REASON_EXIT, 9, 0},
        {ROW(7, "FAILED", "97:0") ";", REASON_START, -1, 0},
        {ROW(7, "FAILED", "") START, REASON_LOST, -1, 0},
        /* Records that are cut or garbled. */
        {START "1 end 1001.5 exit 0;", REASON_LOST, -1, 0},
        {START END(""), REASON_LOST, -1, 0},
        {START END("exit "), REASON_LOST, -1, 0},
        {START END("exit 256"), REASON_LOST, -1, 0},
        {START END("signal 0"), REASON_LOST, -1, 0},
        /* Slurm took it twice, and job 7 ran the command. */
        {ROW(7, "COMPLETED", "0:0") ROW(8, "FAILED", "97:0") START END("exit 0"), REASON_EXIT, 0,
         0},
        {ROW(8, "FAILED", "97:0") START END("exit 0"), REASON_EXIT, 0, 0},
        {ROW(7, "TIMEOUT", "0:0") ROW(8, "FAILED", "97:0") START END("exit 0"), REASON_TIMEOUT, 0,
         0},
        /* Another job has its id now. */
        {"7|COMPLETED|0:0|n1|None|other\n" START, REASON_LOST, -1, 0},
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        Outcome outcome = judge_answer(cases[i].answer);
        if (outcome.reason != cases[i].reason || outcome.exit_code != cases[i].exit_code ||
            outcome.signal != cases[i].signal)
            fail_msg("case %zu: %s, exit code %d, signal %d", i, reason_names[outcome.reason],
                     outcome.exit_code, outcome.signal);
    }
}

static void test_live_states(_unused_ void **state) {
    static const char *const names[] = {"PENDING", "SUSPENDED", "COMPLETING", "SOMETHING_NEW"};
    for (size_t i = 0; i < ELEMENTSOF(names); i++)
        assert_true(job_status_is_live(&(JobStatus){.state = names[i], EXITED(0)}));
}

static const Spec *parsed(const Dict *options) {
    static Spec spec;
    spec_parse(&spec, options);
    return &spec;
}

static int check_argument(const char *argument) {
    _cleanup_dict_ Dict options = {0};
    dict_add_string(&options, "on", "slurm");
    dict_add_list(&options, "sbatch", (StringList){argument, strlen(argument) + 1});
    return sbatch_check(parsed(&options), NULL);
}

static void test_pass_through(_unused_ void **state) {
    static const char *const taken[] = {"--qos=high", "-N2", "--exclusive", "--wait-all-nodes=1",
                                        "--cluster-constraint=x"};
    static const char *const reserved[] = {"--wrap=x", "--wra=x", "-Ha1-3", "--job=x", "-W"};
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

    assert_int_equal(sbatch_check(parsed(&options), NULL), 0);
    sbatch_add_options(parsed(&options), &arguments);
    assert_int_equal(arguments.size, 0);
}

static void test_unknown_executor_kind(_unused_ void **state) {
    _cleanup_dict_ Dict options = {0};
    Error error;
    dict_add_string(&options, "on", "pbs");
    assert_int_equal(sbatch_check(parsed(&options), &error), -EINVAL);
    assert_contains(error.message, "'pbs'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ends),
        cmocka_unit_test(test_live_states),
        cmocka_unit_test(test_pass_through),
        cmocka_unit_test(test_zero_is_not_passed),
        cmocka_unit_test(test_unknown_executor_kind),
        cmocka_unit_test(test_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
