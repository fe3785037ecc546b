/* libcgsched against a real daemon, which the first call of each test starts. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "cgsched.h"
#include "lib/cleanup.h"
#include "tests/support/scratch.h"

#include <cmocka.h>

#define PATIENCE_MS 60000

static char *self;
static cgsched_client *client;

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) < 0)                                                                            \
            fail_msg("%s: %s", #call, cgsched_error_message(client));                              \
    } while (0)

static int set_up(void **state) {
    return scratch_setup(state) == 0 ? cgsched_open(*state, 0, &client) : -1;
}

static int tear_down(void **state) {
    _cleanup_options_ cgsched_options *options = cgsched_options_new();
    cgsched_options_set_flag(options, "force", true);
    cgsched_set_autostart(client, true);
    int r = cgsched_halt(client, options, NULL);
    cgsched_close(client);
    return r < 0 ? r : scratch_teardown(state);
}

static uint64_t submit(const char *script, bool hold) {
    _cleanup_options_ cgsched_options *options = cgsched_options_new();
    uint64_t id = 0;
    cgsched_options_set(options, "argv", script);
    cgsched_options_set_flag(options, "shell", true);
    cgsched_options_set_flag(options, "hold", hold);
    assert_ok(cgsched_submit_one(client, options, &id));
    return id;
}

static cgsched_options *select_id(uint64_t id) {
    cgsched_options *options = cgsched_options_new();
    cgsched_options_set_int(options, "ids", (int64_t)id);
    return options;
}

static bool is_readable(int fd, int timeout_ms) {
    assert_true(fd >= 0);
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) == 1;
}

static void crash_daemon(void) {
    _cleanup_record_ cgsched_record *info = NULL;
    assert_ok(cgsched_info(client, &info));
    _cleanup_close_ int fd = (int)syscall(SYS_pidfd_open, cgsched_record_int(info, "pid", 0), 0);
    assert_int_equal(syscall(SYS_pidfd_send_signal, fd, SIGKILL, NULL, 0), 0);
    assert_true(is_readable(fd, PATIENCE_MS));
}

static void assert_result(cgsched_result *result, const char *expected, size_t size) {
    const void *data = NULL;
    assert_int_equal(cgsched_result_size(result), size);
    assert_int_equal(cgsched_result_map(result, &data), 0);
    assert_memory_equal(data, expected, size);

    _cleanup_free_ char *copy = xcalloc(size + 1, 1);
    assert_int_equal(pread(cgsched_result_fd(result), copy, size + 1, 0), size);
    assert_memory_equal(copy, expected, size);
}

static void a_bad_option_sticks_and_starts_no_daemon(_unused_ void **state) {
    _cleanup_options_ cgsched_options *options = cgsched_options_new();
    assert_int_equal(cgsched_options_set(options, "mem", "4000"), -EINVAL);
    assert_int_equal(cgsched_options_set(options, "argv", "true"), 0);
    assert_int_equal(cgsched_options_set(options, "colour", "red"), -EINVAL);
    assert_int_equal(cgsched_submit(client, options, NULL), -EINVAL);
    assert_string_equal(cgsched_error_name(client), "org.cgsched.Error.InvalidArgument");
    assert_non_null(strstr(cgsched_error_message(client), "mem: "));

    cgsched_set_autostart(client, false);
    assert_int_equal(cgsched_info(client, NULL), -ENOTCONN);
}

static void records_have_typed_getters(_unused_ void **state) {
    _cleanup_options_ cgsched_options *options = cgsched_options_new();
    _cleanup_record_ cgsched_record *reply = NULL, *task = NULL;
    cgsched_options_set_strings(options, "argv", (char *[]){"echo", "", NULL});
    cgsched_options_set(options, "argv", "\xff{}");
    cgsched_options_set(options, "array", "5-7");
    cgsched_options_set_double(options, "cpus", 0.25);
    cgsched_options_set_int(options, "time", 90);
    cgsched_options_set_flag(options, "hold", true);
    assert_ok(cgsched_submit(client, options, &reply));
    assert_int_equal(cgsched_record_count(reply, "ids"), 3);

    assert_ok(cgsched_get(client, 3, &task));
    const cgsched_record *limits = cgsched_record_child(task, "limits");
    assert_string_equal(cgsched_record_string(task, "state"), "paused");
    assert_int_equal(cgsched_record_count(task, "argv"), 3);
    assert_string_equal(cgsched_record_strings(task, "argv")[2], "\xff"
                                                                 "7");
    assert_true(cgsched_record_double(limits, "cpus", 0) == 0.25);
    assert_true(cgsched_record_double(limits, "time", 0) == 90);
    assert_int_equal(cgsched_record_type(task, "exit_code"), CGSCHED_ABSENT);
    assert_int_equal(cgsched_record_int(task, "state", -7), -7);
    assert_null(cgsched_record_string(cgsched_record_child(task, "nothing"), "more"));
    assert_int_equal(cgsched_get(client, 4, &task), -ENOENT);
}

static void results_are_mapped_or_read(_unused_ void **state) {
    static const char zeros[1 << 20];
    _cleanup_result_ cgsched_result *small = NULL, *large = NULL, *none = NULL;
    assert_ok(cgsched_fetch(client, submit("printf hello >$CGSCHED_RESULT", false), &small));
    assert_ok(
        cgsched_fetch(client, submit("head -c 1M /dev/zero >$CGSCHED_RESULT", false), &large));
    assert_result(small, "hello", 5);
    assert_result(large, zeros, sizeof(zeros));
    assert_int_equal(cgsched_fetch(client, submit("exit 1", false), &none), -ECHILD);
}

static void assert_umask_arrives(mode_t mask, const char *printed) {
    _cleanup_result_ cgsched_result *result = NULL;
    mode_t before = umask(mask);
    uint64_t id = submit("umask >$CGSCHED_RESULT", false);
    assert_int_equal(umask(before), mask);
    assert_ok(cgsched_fetch(client, id, &result));
    assert_result(result, printed, strlen(printed));
}

static void *await_hangup(void *fd) {
    poll(&(struct pollfd){.fd = *(int *)fd, .events = POLLIN}, 1, -1);
    return NULL;
}

static void the_umask_arrives_with_or_without_threads(_unused_ void **state) {
    pthread_t thread;
    int line[2];
    assert_umask_arrives(027, "0027\n");

    assert_int_equal(pipe2(line, O_CLOEXEC), 0);
    assert_int_equal(pthread_create(&thread, NULL, await_hangup, &line[0]), 0);
    assert_umask_arrives(007, "0007\n");
    close(line[1]);
    assert_int_equal(pthread_join(thread, NULL), 0);
    close(line[0]);
}

static void an_idempotency_token_makes_one_task(_unused_ void **state) {
    _cleanup_options_ cgsched_options *options = cgsched_options_new();
    uint64_t first = 0, second = 0;
    cgsched_options_set(options, "argv", "true");
    cgsched_options_set(options, "token", "only once");
    assert_ok(cgsched_submit_one(client, options, &first));
    crash_daemon();
    assert_ok(cgsched_submit_one(client, options, &second));
    assert_int_equal(first, second);
    assert_int_equal(submit("true", false), first + 1);
}

static void a_future_wakes_for_its_own_task_even_after_a_crash(_unused_ void **state) {
    _cleanup_options_ cgsched_options *last = cgsched_options_new();
    _cleanup_options_ cgsched_options *held = select_id(submit("exit 1", true));
    _cleanup_future_ cgsched_future *future = NULL;
    _cleanup_result_ cgsched_result *other = NULL;
    const cgsched_record *reply = NULL;
    cgsched_options_set(last, "ids", "last");
    assert_ok(cgsched_future_new(client, last, &future));
    int fd = cgsched_future_fd(future);

    assert_ok(cgsched_fetch(client, submit("true", false), &other));
    assert_false(is_readable(fd, 0));
    crash_daemon();
    assert_true(is_readable(fd, PATIENCE_MS));
    assert_int_equal(cgsched_future_check(future, NULL), 0);

    assert_ok(cgsched_resume(client, held, NULL));
    while (cgsched_future_check(future, &reply) == 0)
        assert_true(is_readable(fd, PATIENCE_MS));
    assert_int_equal(cgsched_record_count(reply, "unsuccessful"), 1);
    assert_true(is_readable(fd, 0));
}

static void count_end(cgsched_future *future, void *count) {
    *(int *)count += cgsched_future_check(future, NULL) == 1;
}

static void handlers_run_once_and_only_when_asked(_unused_ void **state) {
    int count = 0;
    for (int i = 0; i < 3; i++) {
        _cleanup_options_ cgsched_options *task = select_id(submit("true", false));
        assert_ok(cgsched_future_call(client, task, count_end, &count, NULL));
        assert_ok(cgsched_wait(client, task, NULL));
    }
    assert_int_equal(count, 0);
    while (count < 3) {
        assert_true(is_readable(cgsched_fd(client), PATIENCE_MS));
        assert_ok(cgsched_process(client));
    }
    assert_int_equal(cgsched_process(client), 0);
    assert_false(is_readable(cgsched_fd(client), 0));
}

static void keep_notice(const char *message, void *kept) {
    snprintf(kept, 100, "%s", message);
}

static void a_wait_leaves_a_stopped_daemon_stopped(_unused_ void **state) {
    _cleanup_options_ cgsched_options *task = select_id(submit("true", true));
    _cleanup_future_ cgsched_future *future = NULL;
    char notice[100] = "";
    cgsched_set_notice_handler(client, keep_notice, notice);
    assert_ok(cgsched_future_new(client, task, &future));
    cgsched_set_notice_handler(client, NULL, NULL);
    assert_ok(cgsched_stop(client, NULL));

    for (int i = 0; i < 3; i++) {
        assert_true(is_readable(cgsched_future_fd(future), PATIENCE_MS));
        assert_int_equal(cgsched_future_check(future, NULL), 0);
    }
    assert_non_null(strstr(notice, "has stopped"));
    cgsched_set_autostart(client, false);
    assert_int_equal(cgsched_info(client, NULL), -ENOTCONN);

    cgsched_set_autostart(client, true);
    assert_ok(cgsched_resume(client, task, NULL));
    assert_int_equal(cgsched_future_wait(future, NULL), 1);
}

static void timeouts_hold_while_the_daemon_is_suspended(_unused_ void **state) {
    _cleanup_options_ cgsched_options *task = select_id(submit("true", true));
    _cleanup_record_ cgsched_record *info = NULL;
    _cleanup_future_ cgsched_future *future = NULL;
    assert_ok(cgsched_info(client, &info));
    pid_t daemon = (pid_t)cgsched_record_int(info, "pid", 0);
    cgsched_options_set(task, "timeout", "500ms");
    assert_ok(cgsched_future_new(client, task, &future));

    /* Assert only after SIGCONT, or a failure would leave a daemon that the teardown cannot
     * halt. */
    assert_int_equal(kill(daemon, SIGSTOP), 0);
    bool woken = is_readable(cgsched_future_fd(future), PATIENCE_MS);
    int waited = cgsched_future_check(future, NULL);
    cgsched_set_timeout(client, 50);
    int counted = cgsched_count(client, NULL, NULL);
    cgsched_set_timeout(client, 0);
    assert_int_equal(kill(daemon, SIGCONT), 0);

    assert_true(woken);
    assert_int_equal(waited, -ETIMEDOUT);
    assert_int_equal(counted, -ETIMEDOUT);
    assert_int_equal(submit("true", false), 2);
}

static void await_event(cgsched_events *events, const char *key, const char *value) {
    for (bool found = false; !found;) {
        _cleanup_record_ cgsched_record *event = NULL;
        assert_true(is_readable(cgsched_events_fd(events), PATIENCE_MS));
        assert_ok(cgsched_events_next(events, 0, &event));
        found = streq(cgsched_record_string(event, key) ?: "", value);
    }
}

static void events_go_on_after_a_restart(_unused_ void **state) {
    _cleanup_record_ cgsched_record *first = NULL;
    cgsched_events *events = NULL;
    assert_ok(cgsched_events_new(client, &events));
    submit("true", false);
    assert_int_equal(cgsched_events_next(events, PATIENCE_MS, &first), 1);
    assert_string_equal(cgsched_record_string(first, "signal"), "TasksChanged");
    crash_daemon();
    assert_ok(cgsched_info(client, NULL));
    await_event(events, "signal", "Reconnected");
    submit("false", false);
    await_event(events, "detail", "failed");
    cgsched_events_free(events);
}

static void steps_name_each_other(_unused_ void **state) {
    _cleanup_options_ cgsched_options *request = cgsched_options_new(),
                                      *first = cgsched_options_new_step("submit"),
                                      *second = cgsched_options_new_step("submit");
    _cleanup_result_ cgsched_result *result = NULL;
    cgsched_options_set(first, "label", "source");
    cgsched_options_set_strings(first, "argv",
                                (char *[]){"sh", "-c", "echo a >$CGSCHED_RESULT", NULL});
    cgsched_options_set(second, "input", "source");
    cgsched_options_set_strings(
        second, "argv", (char *[]){"sh", "-c", "tr a b <$CGSCHED_INPUT_0 >$CGSCHED_RESULT", NULL});
    cgsched_options_set_options(request, "steps", first);
    cgsched_options_set_options(request, "steps", second);
    assert_ok(cgsched_apply(client, request, NULL));
    assert_ok(cgsched_fetch(client, 2, &result));
    assert_result(result, "b\n", 2);
}

static void a_driver_takes_its_tasks_with_it(_unused_ void **state) {
    _cleanup_record_ cgsched_record *before = NULL, *after = NULL;
    submit("true", true);
    assert_ok(cgsched_driver_begin(client, NULL));
    submit("true", true);
    assert_ok(cgsched_driver_end(client, NULL));
    assert_ok(cgsched_get(client, 1, &before));
    assert_ok(cgsched_get(client, 2, &after));
    assert_string_equal(cgsched_record_string(before, "state"), "paused");
    assert_string_equal(cgsched_record_string(after, "state"), "cancelled");
}

/* This program, as an actor that echoes each call, and fails an empty one. */
static int serve(void) {
    cgsched_worker *worker = NULL;
    const void *data;
    size_t size;
    int r = cgsched_worker_new(&worker);
    while (r >= 0 && (r = cgsched_worker_next(worker, &data, &size)) > 0) {
        puts("a stray line");
        fflush(stdout);
        r = size > 0 ? cgsched_worker_answer(worker, data, size)
                     : cgsched_worker_fail(worker, "say something");
    }
    cgsched_worker_free(worker);
    return r < 0;
}

static void an_actor_serves_binary_calls(_unused_ void **state) {
    _cleanup_options_ cgsched_options *options = cgsched_options_new();
    _cleanup_result_ cgsched_result *answer = NULL;
    cgsched_options_set(options, "actor", "echo");
    cgsched_options_set(options, "protocol", "binary");
    cgsched_options_set_strings(options, "argv", (char *[]){self, "serve", NULL});
    assert_ok(cgsched_actor_start(client, options, NULL));
    assert_int_equal(cgsched_call(client, "echo", NULL, 0, &answer), -ECHILD);
    assert_non_null(strstr(cgsched_error_message(client), "say something"));
    assert_ok(cgsched_call(client, "echo", "a\0\n\xff", 4, &answer));
    assert_result(answer, "a\0\n\xff", 4);
}

/* This program, as a task that prints "1" once it has its cancel token, and "2" once that has
 * ended. */
static int watch_cancel_token(void) {
    cgsched_future *token = NULL;
    bool heard =
        cgsched_open(NULL, 0, &client) >= 0 && cgsched_cancelled(client) == 0 &&
        cgsched_cancel_token(client, &token) >= 0 && write(STDOUT_FILENO, "1", 1) == 1 &&
        poll(&(struct pollfd){.fd = cgsched_future_fd(token), .events = POLLIN}, 1, -1) == 1 &&
        cgsched_future_check(token, NULL) == 1 && cgsched_cancelled(client) == 1 &&
        write(STDOUT_FILENO, "2", 1) == 1;
    cgsched_future_free(token);
    cgsched_close(client);
    return !heard;
}

static void expect_byte(int fd, char expected) {
    char byte = 0;
    assert_true(is_readable(fd, PATIENCE_MS));
    assert_int_equal(read(fd, &byte, 1), 1);
    assert_int_equal(byte, expected);
}

static void a_soft_cancel_ends_the_cancel_token(_unused_ void **state) {
    _cleanup_options_ cgsched_options *options = cgsched_options_new(), *soft = select_id(1);
    _cleanup_future_ cgsched_future *future = NULL;
    int out[2];
    uint64_t id;
    assert_true(cgsched_cancel_token(client, &future) < 0);
    assert_int_equal(pipe(out), 0);
    cgsched_options_set_strings(options, "argv", (char *[]){self, "heed", NULL});
    cgsched_options_set_fd(options, "stdout", out[1]);
    assert_ok(cgsched_run(client, options, &id, &future));

    expect_byte(out[0], '1');
    cgsched_options_set_flag(soft, "soft", true);
    assert_ok(cgsched_cancel(client, soft, NULL));
    expect_byte(out[0], '2');
    assert_int_equal(cgsched_future_wait(future, NULL), 1);
    close(out[0]);
    close(out[1]);
}

int main(int argc, char **argv) {
    if (argc > 1)
        return streq(argv[1], "serve") ? serve() : watch_cancel_token();

    /* The daemon is two folders up, in the build. */
    self = realpath("/proc/self/exe", NULL);
    assert(self);
    _cleanup_free_ char *path = xasprintf("%.*s/../..:%s", (int)(strrchr(self, '/') - self), self,
                                          getenv("PATH") ?: "/bin");
    setenv("PATH", path, true);
    unsetenv("CGSCHED_DRIVER");

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_bad_option_sticks_and_starts_no_daemon),
        TEST(records_have_typed_getters),
        TEST(results_are_mapped_or_read),
        TEST(the_umask_arrives_with_or_without_threads),
        TEST(an_idempotency_token_makes_one_task),
        TEST(a_future_wakes_for_its_own_task_even_after_a_crash),
        TEST(handlers_run_once_and_only_when_asked),
        TEST(a_wait_leaves_a_stopped_daemon_stopped),
        TEST(timeouts_hold_while_the_daemon_is_suspended),
        TEST(events_go_on_after_a_restart),
        TEST(steps_name_each_other),
        TEST(a_driver_takes_its_tasks_with_it),
        TEST(an_actor_serves_binary_calls),
        TEST(a_soft_cancel_ends_the_cancel_token),
    };
    return cmocka_run_group_tests_name("library", tests, NULL, NULL);
}
