/* The local executor after a crash at each step of an attempt, with a real keeper and real cgroups.
 * This program is the runner, and a daemon "crashes" by freeing its executor. */

#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/socket.h"
#include "daemon/exec/local/local.h"
#include "tests/support/sandbox.h"

typedef enum Report {
    REPORT_NONE,
    REPORT_RUNNING,
    REPORT_ENDED,
    REPORT_UNSTARTED,
} Report;

static Sandbox *sandbox;
static pid_t keeper;
static Location location;
static Settings settings;
static LocalConfig config = {.location = &location, .settings = &settings};
static Executor *executor;

static Batch batch;
static Spec spec = {.batch = &batch};
static Task task = {.spec = &spec};
static Attempt subject;
static Report report;
static Outcome outcome;

void runner_report_running(_unused_ Runner *runner, _unused_ Attempt *attempt,
                           _unused_ const Instant *started, _unused_ const int held[START_HELD]) {
    report = REPORT_RUNNING;
}

void runner_report_exited(_unused_ Runner *runner, _unused_ Attempt *attempt) {
}

void runner_report_ended(_unused_ Runner *runner, _unused_ Attempt *attempt, const Ending *ending) {
    report = REPORT_ENDED;
    outcome = ending->outcome;
}

void runner_report_unstarted(_unused_ Runner *runner, _unused_ Attempt *attempt) {
    report = REPORT_UNSTARTED;
}

void runner_report_measured(_unused_ Runner *runner, _unused_ Attempt *attempt,
                            _unused_ uint64_t needed_memory) {
}

void runner_report_handle(_unused_ Runner *runner, _unused_ Attempt *attempt) {
}

static void turn(void) {
    executor->ops->flush(executor);
    assert_int_equal(loop_turn(config.loop, false), 0);
}

#define TURN_UNTIL(condition) WAIT_UNTIL((turn(), (condition)))

static Cgroup its_cgroup(void) {
    return cgroup_at(sandbox->cgroup_fd, "tasks/1.1");
}

static void start_keeper(void) {
    _cleanup_close_ int fd = -1;
    keeper = sandbox_start_keeper(sandbox);
    WAIT_UNTIL((fd = socket_connect("keeper")) >= 0);
}

static void replace_keeper(void) {
    assert_int_equal(kill(keeper, SIGKILL), 0);
    assert_int_equal(waitpid(keeper, NULL, 0), keeper);
    start_keeper();
}

static void start_daemon(bool stored) {
    Error error;
    if (local_new(&config, &executor, &error) < 0)
        fail_msg("%s", error.message);
    report = REPORT_NONE;
    subject.executor_data = NULL;
    if (stored)
        executor->ops->adopt(executor, &subject);
    executor->ops->adopted_all(executor);
}

static void crash_daemon(void) {
    executor->ops->free(executor);
    executor = NULL;
}

static void begin(void **state) {
    sandbox = sandbox_of(state);
    /* Orphans come here, so that the test decides when they are reaped. */
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    assert_int_equal(location_init(&location, LOCATION_FOLDER, sandbox->folder, NULL), 0);
    assert_int_equal(loop_new(&config.loop, NULL), 0);
    assert_int_equal(gpus_new(&settings, &config.gpus, NULL), 0);
    start_keeper();
    subject = (Attempt){.task = &task, .id = 1, .number = 1};
    start_daemon(false);
    executor->ops->prepare(executor, &subject);
}

static int teardown(void **state) {
    if (executor)
        crash_daemon();
    gpus_free(TAKE_PTR(config.gpus));
    loop_free(TAKE_PTR(config.loop));
    location_clear(&location);
    dict_clear(&subject.handle);
    return sandbox_teardown(state);
}

static void start(const char *script) {
    StartRequest start_request = {
        .spec = &spec, .cwd = sandbox->folder, .fds = {-1, -1, -1}, .held = {-1, -1, -1}};
    string_list_add(&start_request.argv, "sh");
    string_list_add(&start_request.argv, "-c");
    string_list_add(&start_request.argv, script);
    report = REPORT_NONE;
    executor->ops->start(executor, &subject, &start_request);
    buffer_clear(&start_request.argv);
}

/* Starts the script, and waits until it has written to the file "ledger". */
static void run(const char *script) {
    start(script);
    TURN_UNTIL(report != REPORT_NONE && file_is_filled("ledger"));
}

#define GATED(rest) "echo ran >>ledger; until [ -e go ]; do sleep 0.01; done; " rest

static void expect_end(Reason reason, int exit_code) {
    TURN_UNTIL(report == REPORT_ENDED || report == REPORT_UNSTARTED);
    assert_int_equal(report, REPORT_ENDED);
    assert_int_equal(outcome.reason, reason);
    assert_int_equal(outcome.exit_code, exit_code);
    assert_int_equal(cgroup_is_populated(its_cgroup()), 0);
    executor->ops->release(executor, &subject);
    assert_int_equal(cgroup_open(its_cgroup()), -ENOENT);
}

static void expect_fresh_start(void) {
    TURN_UNTIL(report != REPORT_NONE);
    assert_int_equal(report, REPORT_UNSTARTED);
    run("echo ran >>ledger");
    expect_end(REASON_EXIT, 0);
    assert_file_holds("ledger", "ran\n");
}

static void stored_but_not_begun(void **state) {
    begin(state);
    crash_daemon();
    replace_keeper();
    start_daemon(true);
    expect_fresh_start();
}

static void asked_of_a_keeper_that_died_before_it_read(void **state) {
    begin(state);
    siginfo_t stopped;
    assert_int_equal(kill(keeper, SIGSTOP), 0);
    assert_int_equal(waitid(P_PID, (id_t)keeper, &stopped, WSTOPPED), 0);
    start("echo early >>ledger");
    turn();
    replace_keeper();
    expect_fresh_start();
}

static void not_found_after_a_reboot(void **state) {
    begin(state);
    crash_daemon();
    assert_int_equal(cgroup_remove(cgroup_at(sandbox->cgroup_fd, "tasks")), 0);
    replace_keeper();
    start_daemon(true);
    expect_end(REASON_LOST, -1);
}

static void ended_while_no_daemon_ran(void **state) {
    begin(state);
    run(GATED("sleep 999 & exit 7"));
    crash_daemon();
    assert_int_equal(mkdir("go", 0700), 0);
    assert_int_equal(cgroup_wait_empty(its_cgroup(), PATIENCE), 0);
    start_daemon(true);
    expect_end(REASON_EXIT, 7);
}

static void ended_and_forgotten_with_its_keeper(void **state) {
    begin(state);
    run("sleep 999 & echo ran >>ledger");
    TURN_UNTIL(report == REPORT_ENDED);
    crash_daemon();
    replace_keeper();
    start_daemon(true);
    expect_end(REASON_LOST, -1);
}

static bool kernel_keeps_exit_statuses(void) {
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "6.15") >= 0;
}

static void running_on_when_both_died(void **state) {
    begin(state);
    run(GATED("sleep 999 & exit 7"));
    crash_daemon();
    replace_keeper();
    start_daemon(true);
    TURN_UNTIL(report == REPORT_RUNNING);

    assert_int_equal(mkdir("go", 0700), 0);
    int status;
    assert_true(wait(&status) > 0);
    assert_int_equal(status, W_EXITCODE(7, 0));
    if (kernel_keeps_exit_statuses())
        expect_end(REASON_EXIT, 7);
    else
        expect_end(REASON_LOST, -1);
}

static void sigterm_is_sent_once_across_restarts(void **state) {
    begin(state);
    run("trap 'echo term >>terms' TERM; " GATED("exit 0"));
    subject.stop = STOP_TERMINATE; /* stored, and not yet carried out */
    for (int restart = 0; restart < 3; restart++) {
        crash_daemon();
        start_daemon(true);
        TURN_UNTIL(file_is_filled("terms"));
    }
    assert_int_equal(mkdir("go", 0700), 0);
    expect_end(REASON_EXIT, 0);
    assert_file_holds("terms", "term\n");
}

static void a_stray_cgroup_is_removed_before_its_name_is_reused(void **state) {
    begin(state);
    run("echo stray >>ledger; exec sleep 999");
    assert_int_equal(unlink("ledger"), 0);
    crash_daemon();
    Cgroup unknown = cgroup_at(sandbox->cgroup_fd, "tasks/9.1");
    assert_int_equal(cgroup_make(unknown), 0);
    start_daemon(false);
    assert_int_equal(cgroup_open(unknown), -ENOENT);

    do {
        start("echo ran >>ledger");
        TURN_UNTIL(report != REPORT_NONE);
    } while (report == REPORT_UNSTARTED);
    expect_end(REASON_EXIT, 0);
    assert_file_holds("ledger", "ran\n");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, sandbox_setup, teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(stored_but_not_begun),
        TEST(asked_of_a_keeper_that_died_before_it_read),
        TEST(not_found_after_a_reboot),
        TEST(ended_while_no_daemon_ran),
        TEST(ended_and_forgotten_with_its_keeper),
        TEST(running_on_when_both_died),
        TEST(sigterm_is_sent_once_across_restarts),
        TEST(a_stray_cgroup_is_removed_before_its_name_is_reused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
