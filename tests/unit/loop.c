#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "daemon/loop/child.h"
#include "daemon/loop/workers.h"
#include "tests/support/expect.h"

#define MORE_THAN_THE_RING 2000

static int (*new_poller)(Poller **ret);

static int setup(void **state) {
    Poller *poller;
    if (new_poller(&poller) < 0)
        return -1;
    *state = loop_new_with(poller);
    return 0;
}

static int teardown(void **state) {
    loop_free(*state);
    return 0;
}

static void turn_until(Loop *loop, const int *value, int wanted) {
    while (*value < wanted)
        assert_int_equal(loop_turn(loop, true), 0);
}

static void count(void *userdata) {
    ++*(int *)userdata;
}

static void count_ready(void *userdata, unsigned revents) {
    assert_true(revents & POLLIN);
    count(userdata);
}

static void test_a_watch_fires_while_its_descriptor_is_ready(void **state) {
    Watch watch = {0};
    int n = 0;
    watch_start(&watch, *state, eventfd(1, EFD_CLOEXEC), POLLIN, count_ready, &n);
    turn_until(*state, &n, 3);
    watch_close(&watch);
    assert_int_equal(loop_turn(*state, false), 0);
    assert_int_equal(n, 3);
}

static void test_a_reused_slot_gets_no_stale_event(void **state) {
    Watch old = {0}, new = {0};
    int n = 0;
    watch_start(&old, *state, eventfd(1, EFD_CLOEXEC), POLLIN, count_ready, &n);
    assert_int_equal(loop_wait(*state, true), 0);
    watch_close(&old);
    watch_start(&new, *state, eventfd(0, EFD_CLOEXEC), POLLIN, count_ready, &n);
    loop_dispatch(*state);
    assert_int_equal(n, 0);
    watch_close(&new);
}

static void test_a_regular_file_is_always_ready(void **state) {
    Watch watch = {0};
    int n = 0;
    watch_start(&watch, *state, memfd_create("file", MFD_CLOEXEC), POLLIN, count_ready, &n);
    turn_until(*state, &n, 2);
    watch_close(&watch);
    assert_int_equal(loop_turn(*state, false), 0);
    assert_int_equal(n, 2);
}

static void test_a_late_stop_spares_the_next_watch_of_that_number(void **state) {
    Watch old = {0}, new = {0};
    int n = 0;
    watch_start(&old, *state, eventfd(0, EFD_CLOEXEC), POLLIN, count_ready, &n);
    close(old.fd);
    watch_start(&new, *state, eventfd(1, EFD_CLOEXEC), POLLIN, count_ready, &n);
    assert_int_equal(new.fd, old.fd);
    watch_stop(&old);
    assert_int_equal(loop_turn(*state, false), 0);
    assert_int_equal(n, 1);
    watch_close(&new);
}

static void fire_once(void *userdata, _unused_ unsigned revents) {
    watch_stop(userdata);
}

static void test_more_events_than_the_ring_holds_all_arrive(void **state) {
    _cleanup_close_ int fd = eventfd(1, EFD_CLOEXEC);
    static Watch watches[MORE_THAN_THE_RING];
    for (size_t i = 0; i < ELEMENTSOF(watches); i++)
        watch_start(&watches[i], *state, fd, POLLIN, fire_once, &watches[i]);
    for (size_t i = 0; i < ELEMENTSOF(watches); i++)
        while (watch_is_started(&watches[i]))
            assert_int_equal(loop_turn(*state, true), 0);
}

static void test_a_stopped_timer_does_not_fire(void **state) {
    Timer early = {0}, late = {0};
    int n_early = 0, n_late = 0;
    usec_t now = clock_now(CLOCK_MONOTONIC);
    timer_start(&early, *state, now + 100, count, &n_early);
    timer_start(&late, *state, now + 200, count, &n_late);
    timer_stop(&early);
    turn_until(*state, &n_late, 1);
    assert_int_equal(n_early, 0);
    assert_true(clock_now(CLOCK_MONOTONIC) >= now + 200);
}

static void test_work_is_done_before_its_pool_is_freed(void **state) {
    Workers *workers;
    int steps[50] = {0};
    assert_int_equal(workers_new(*state, 3, &workers, NULL), 0);
    for (size_t i = 0; i < ELEMENTSOF(steps); i++)
        workers_run(workers, count, count, &steps[i]);
    workers_free(workers);
    for (size_t i = 0; i < ELEMENTSOF(steps); i++)
        assert_int_equal(steps[i], 2);
}

typedef struct Gate {
    int fd; /* a semaphore */
    atomic_int n_waiting;
} Gate;

static void wait_at_gate(void *userdata) {
    Gate *gate = userdata;
    atomic_fetch_add(&gate->n_waiting, 1);
    eventfd_read(gate->fd, &(eventfd_t){0});
}

static void do_nothing(_unused_ void *userdata) {
}

static void test_one_user_gets_half_of_the_threads(void **state) {
    _cleanup_close_ int fd = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
    Gate gate = {.fd = fd};
    Workers *workers;
    int n_done = 0;
    assert_int_equal(workers_new(*state, 4, &workers, NULL), 0);
    for (int i = 0; i < 10; i++)
        workers_run_for(workers, 1000, wait_at_gate, do_nothing, &gate);
    for (int i = 1; i <= 10 || atomic_load(&gate.n_waiting) < 2; i++) {
        workers_run_for(workers, 1001, do_nothing, count, &n_done);
        turn_until(*state, &n_done, i);
    }
    assert_int_equal(atomic_load(&gate.n_waiting), 2);
    eventfd_write(fd, 10);
    workers_free(workers);
    assert_int_equal(atomic_load(&gate.n_waiting), 10);
}

static void expect_echo(void *userdata, const ChildResult *result) {
    assert_string_equal(buffer_string(&result->output), "in");
    assert_int_equal(result->exit_code, 3);
    count(userdata);
}

static void expect_timeout(void *userdata, const ChildResult *result) {
    assert_true(result->timed_out);
    assert_int_equal(result->exit_code, 137);
    count(userdata);
}

static void test_children(void **state) {
    const ChildRequest echo = {.argv = (char *[]){"sh", "-c", "cat; exit 3", NULL},
                               .input = &(Buffer){.data = "in", .size = 2}};
    const ChildRequest hang = {.argv = (char *[]){"sleep", "600", NULL}, .timeout = 1000};
    Child *child;
    int n = 0;
    assert_int_equal(child_start(*state, &echo, expect_echo, &n, &child), 0);
    assert_int_equal(child_start(*state, &hang, expect_timeout, &n, &child), 0);
    turn_until(*state, &n, 2);
}

#define loop_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        loop_test(test_a_watch_fires_while_its_descriptor_is_ready),
        loop_test(test_a_reused_slot_gets_no_stale_event),
        loop_test(test_a_regular_file_is_always_ready),
        loop_test(test_a_late_stop_spares_the_next_watch_of_that_number),
        loop_test(test_more_events_than_the_ring_holds_all_arrive),
        loop_test(test_a_stopped_timer_does_not_fire),
        loop_test(test_work_is_done_before_its_pool_is_freed),
        loop_test(test_one_user_gets_half_of_the_threads),
        loop_test(test_children),
    };
    struct rlimit limit; /* ppoll() takes no more polls than this allows descriptors */
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});

    new_poller = poller_new_epoll;
    int failed = cmocka_run_group_tests_name("epoll", tests, NULL, NULL);
    _cleanup_(loop_freep) Loop *preferred = NULL;
    if (loop_new(&preferred, NULL) < 0 || !streq(loop_poller_name(preferred), "io_uring")) {
        print_message("ok # skip io_uring is refused here\n");
        return failed;
    }
    new_poller = poller_new_io_uring;
    return failed + cmocka_run_group_tests_name("io_uring", tests, NULL, NULL);
}
