/* Prefetched starts, in the real keeper. */

#include <sys/stat.h>
#include <sys/wait.h>

#include "tests/support/stand-in-daemon.h"

#define NOTE(text) "echo " text " >>ledger"

/* Queues a start, which is prefetched if it has a timeout. The next say() sends all at once. */
static void queue_start(const char *name, uint64_t group, usec_t timeout, const char *script) {
    _cleanup_dict_ Dict start = {0};
    assert_int_equal(cgroup_ensure(cgroup_of(name)), 0);
    dict_add_text(&start, "op", KEEPER_START);
    dict_add_text(&start, "name", name);
    dict_add_uint(&start, "line", group);
    if (timeout > 0)
        dict_add_uint(&start, "standby", timeout);
    dict_add_strv(&start, "argv", (char *[]){"sh", "-c", (char *)script, NULL});
    dict_add_string(&start, "cwd", sandbox->folder);
    assert_int_equal(channel_queue(keeper, &start, NULL), 0);
}

static void send_starts(void) {
    say("nothing", NULL, NULL);
}

/* The next end or recall, which must be of this name. Returns whether it was a recall. */
static bool hear_end_or_recall(const char *name) {
    bool recalled;
    do {
        message_clear(&heard);
        assert_int_equal(channel_wait(keeper, PATIENCE_MSEC, &heard), 0);
        recalled = streq(dict_get_string(&heard.dict, "op"), KEEPER_RECALLED);
    } while (!recalled && !dict_has(&heard.dict, "status"));
    assert_string_equal(dict_get_string(&heard.dict, "name"), name);
    return recalled;
}

static void a_success_starts_the_next_in_its_slot(void **state) {
    begin(state);
    queue_start("1.1", 1, 0, NOTE("1"));
    queue_start("2.1", 1, PATIENCE, NOTE("2"));
    queue_start("3.1", 1, PATIENCE, NOTE("3"));
    send_starts();
    /* Linux 7 may count a task as there for a moment after it is reaped. */
    for (char name[] = "1.1"; *name <= '3';) {
        assert_false(hear_end_or_recall(name));
        ++*name;
        if (!dict_get_bool(&heard.dict, "empty"))
            say(KEEPER_PROCEED, name, NULL);
    }
    assert_file_holds("ledger", "1\n2\n3\n");
}

static void a_failure_recalls_the_group(void **state) {
    begin(state);
    queue_start("1.1", 1, 0, "exit 1");
    queue_start("2.1", 1, PATIENCE, NOTE("2"));
    queue_start("3.1", 1, PATIENCE, NOTE("3"));
    send_starts();
    assert_true(hear_end_or_recall("2.1"));
    assert_true(hear_end_or_recall("3.1"));
    assert_false(hear_end_or_recall("1.1"));

    /* A start that was on its way is recalled too. */
    queue_start("4.1", 1, PATIENCE, NOTE("4"));
    say(KEEPER_PROCEED, "4.1", NULL);
    assert_true(hear_end_or_recall("4.1"));
}

static void a_process_left_behind_keeps_the_slot(void **state) {
    begin(state);
    queue_start("1.1", 1, 0, "sleep 999 &");
    queue_start("2.1", 1, PATIENCE, NOTE("2"));
    send_starts();
    assert_false(hear_end_or_recall("1.1") || dict_get_bool(&heard.dict, "empty"));
    say(KEEPER_RECALL, NULL, NULL);
    assert_true(hear_end_or_recall("2.1"));
}

static void a_group_that_times_out_is_recalled(void **state) {
    begin(state);
    queue_start("1.1", 1, 0, "sleep 999");
    queue_start("2.1", 1, USEC_PER_MSEC, NOTE("2"));
    send_starts();
    assert_true(hear_end_or_recall("2.1"));
}

static void a_success_in_another_group_frees_no_slot(void **state) {
    begin(state);
    queue_start("1.1", 1, 0, ":");
    queue_start("2.1", 2, PATIENCE, NOTE("2"));
    send_starts();
    assert_false(hear_end_or_recall("1.1"));
    say(KEEPER_RECALL, NULL, NULL);
    assert_true(hear_end_or_recall("2.1"));
}

static void the_daemon_can_start_or_recall_a_prefetched_start(void **state) {
    begin(state);
    queue_start("1.1", 1, PATIENCE, NOTE("1"));
    queue_start("2.1", 1, PATIENCE, NOTE("2"));
    _cleanup_dict_ Dict proceed = {0};
    dict_add_text(&proceed, "op", KEEPER_PROCEED);
    dict_add_text(&proceed, "name", "1.1");
    for (int i = 0; i < 2; i++)
        assert_int_equal(channel_queue(keeper, &proceed, NULL), 0);
    say(KEEPER_RECALL, NULL, NULL);
    assert_true(hear_end_or_recall("2.1"));
    assert_false(hear_end_or_recall("1.1"));
    assert_file_holds("ledger", "1\n");
}

static void a_recall_counts_before_an_end_that_came_with_it(void **state) {
    pid_t pid = begin(state);
    queue_start("2.1", 1, PATIENCE, NOTE("2"));
    queue_start("1.1", 1, 0, "until [ -e go ]; do sleep 0.01; done");
    send_starts();
    hear(KEEPER_STATE);

    assert_int_equal(kill(pid, SIGSTOP), 0);
    assert_int_equal(waitpid(pid, NULL, WUNTRACED), pid);
    for (int i = 0; i < 20; i++) { /* more than it reads at once */
        dict_add_bytes(&request, "padding", (char[4096]){0}, 4096);
        say("nothing", NULL, NULL);
    }
    say(KEEPER_RECALL, NULL, NULL);
    assert_int_equal(mkdir("go", 0700), 0);
    assert_int_equal(cgroup_wait_empty(cgroup_of("1.1"), PATIENCE), 0);
    assert_int_equal(kill(pid, SIGCONT), 0);
    assert_true(hear_end_or_recall("2.1"));
}

static void a_new_daemon_inherits_no_prefetched_start(void **state) {
    begin(state);
    queue_start("2.1", 1, PATIENCE, NOTE("2"));
    queue_start("1.1", 1, 0, "until [ -e go ]; do sleep 0.01; done");
    send_starts();
    WAIT_UNTIL(cgroup_is_populated(cgroup_of("1.1")) == 1);
    assert_int_equal(reconnect(), 1);
    hear(KEEPER_STATE);
    hear(KEEPER_READY);
    assert_int_equal(mkdir("go", 0700), 0);
    assert_false(hear_end_or_recall("1.1"));
    assert_int_equal(reconnect(), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KEEPER_TEST(a_success_starts_the_next_in_its_slot),
        KEEPER_TEST(a_failure_recalls_the_group),
        KEEPER_TEST(a_process_left_behind_keeps_the_slot),
        KEEPER_TEST(a_group_that_times_out_is_recalled),
        KEEPER_TEST(a_success_in_another_group_frees_no_slot),
        KEEPER_TEST(the_daemon_can_start_or_recall_a_prefetched_start),
        KEEPER_TEST(a_recall_counts_before_an_end_that_came_with_it),
        KEEPER_TEST(a_new_daemon_inherits_no_prefetched_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
