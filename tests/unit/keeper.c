/* The real keeper, with this program in the daemon's place. */

#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/socket.h"
#include "proctrack/tree.h"
#include "tests/support/stand-in-daemon.h"

#define NOBODY 65534

static void a_task_inherits_nothing(void **state) {
    begin(state);
    dict_add_string(&request, "path1", "out");
    dict_add_string(&request, "path2", "out");
    dict_add_uint(&request, "umask", 027);
    start("1.1", "ls /proc/$$/fd; ulimit -n >&2; umask; env -u PWD\n"
                 "[ $(cut -d' ' -f6 /proc/$$/stat) = $$ ] && echo leader\n"
                 "exec grep -E '^Sig(Blk|Ign).*[1-9a-f]' /proc/self/status");
    expect_exit("1.1", 1);
    assert_file_holds("out", "0\n1\n2\n32\n0027\nleader\n");
}

static void a_status_is_kept_until_released_and_no_start_runs_twice(void **state) {
    begin(state);
    for (int round = 0; round < 2; round++) {
        start("1.1", "echo ran >>ledger; exit 7");
        expect_exit("1.1", 7);
    }
    assert_int_equal(reconnect(), 1);
    expect_exit("1.1", 7);
    hear(KEEPER_READY);
    assert_file_holds("ledger", "ran\n");

    say(KEEPER_RELEASE, "1.1", NULL);
    say("from-a-later-release", "1.1", NULL);
    start("2.1", "exit 0");
    expect_exit("2.1", 0);
    assert_int_equal(reconnect(), 1);
    expect_exit("2.1", 0);
}

static void a_failed_start_names_its_step_and_path(void **state) {
    begin(state);
    dict_add_string(&request, "cwd", "/no/such/folder");
    start("1.1", ":");
    expect_failure("1.1", STEP_FOLDER, ENOENT, "/no/such/folder");
    dict_add_string(&request, "path2", "keeper.log/file");
    start("2.1", ":");
    expect_failure("2.1", STEP_OPEN, ENOTDIR, "keeper.log/file");
    dict_add_strv(&request, "environ", (char *[]){"PATH=/nowhere", NULL});
    start("3.1", ":");
    expect_failure("3.1", STEP_EXEC, ENOENT, "sh");
    dict_add_strv(&request, "argv", (char *[]){"./keeper.log", NULL});
    start("4.1", ":");
    expect_failure("4.1", STEP_EXEC, EACCES, "./keeper.log");
}

static void a_script_is_found_by_the_tasks_own_path(void **state) {
    begin(state);
    start("1.1", "mkdir a b; : >a/job; echo 'exit $1' >b/job; chmod +x b/job");
    expect_exit("1.1", 0);
    dict_add_strv(&request, "argv", (char *[]){"job", "5", NULL});
    dict_add_strv(&request, "environ", (char *[]){"PATH=missing:a::b", NULL});
    start("2.1", ":");
    expect_exit("2.1", 5);
}

static void a_path_that_hangs_stalls_only_its_task(void **state) {
    begin(state);
    int ends[2];
    assert_int_equal(mkfifo("fifo", 0600), 0);
    assert_int_equal(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
    dict_add_uint(&request, "held0", 0);
    start_with("1.1", ":", &(Descriptors){{ends[1]}, 1});
    expect_exit("1.1", 0);
    dict_add_string(&request, "path1", "fifo");
    start("2.1", ":");

    /* Nor does it keep another task's pipe open. */
    say(KEEPER_RELEASE, "1.1", NULL);
    char byte;
    WAIT_UNTIL(read(ends[0], &byte, 1) == 0);
    close(ends[0]);
    start("3.1", "exit 3");
    expect_exit("3.1", 3);
    assert_int_equal(cgroup_is_populated(cgroup_of("2.1")), 1);
}

static void more_paths_may_hang_than_it_has_threads(void **state) {
    enum {
        COUNT = 24
    };
    begin(state);
    assert_int_equal(mkfifo("fifo", 0600), 0);
    char name[KEEPER_NAME_SIZE];
    for (int id = 1; id <= COUNT; id++) {
        snprintf(name, sizeof(name), "%d.1", id);
        dict_add_string(&request, "path1", "fifo");
        start(name, ":");
    }
    /* Each is reported, or it could not be cancelled. */
    for (int id = 1; id <= COUNT; id++)
        assert_true(dict_get_int(hear(KEEPER_STATE), "pid", 0) > 0);

    for (int id = 1; id <= COUNT; id++) {
        snprintf(name, sizeof(name), "%d.1", id);
        assert_int_equal(cgroup_kill(cgroup_of(name)), 0);
        assert_int_equal(dict_get_int(hear_end(name), "status", 0), SIGKILL);
    }
    start("99.1", "exit 3");
    expect_exit("99.1", 3);
}

static void a_core_dump_before_the_exec_spares_the_keeper(void **state) {
    begin(state);
    assert_int_equal(mkfifo("fifo", 0600), 0);
    dict_add_string(&request, "path1", "fifo");
    start("1.1", ":");
    assert_int_equal(kill((pid_t)dict_get_int(hear(KEEPER_STATE), "pid", INT32_MAX), SIGQUIT), 0);
    assert_int_equal(WTERMSIG(dict_get_int(hear_end("1.1"), "status", 0)), SIGQUIT);
    start("2.1", "exit 3");
    expect_exit("2.1", 3);
}

static ino_t inode_of(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static void run_with_spare(const char *name, const char *spare, const char *script) {
    dict_add_string(&request, "path1", name);
    dict_add_bool(&request, "log1", true);
    dict_add_string(&request, "spare1", spare);
    start(name, script);
    expect_exit(name, 0);
}

static void a_spare_log_is_taken_only_if_it_is_empty_and_nobody_has_it(void **state) {
    begin(state);
    run_with_spare("1.1", "missing", ":");
    ino_t first = inode_of("1.1");
    run_with_spare("2.1", "1.1", "echo two");
    assert_true(first > 0 && inode_of("2.1") == first && inode_of("1.1") == 0);

    run_with_spare("3.1", "2.1", ":");
    assert_file_holds("2.1", "two\n");

    /* As `logs -f` has, or a server that the task handed its output to. */
    _cleanup_close_ int fd = open("3.1", O_WRONLY | O_APPEND | O_CLOEXEC);
    run_with_spare("4.1", "3.1", "chmod 644 4.1");
    assert_int_equal(fd_write_all(fd, "late", 4), 0);
    assert_file_holds("4.1", "");
    assert_int_equal(inode_of("3.1"), 0);

    run_with_spare("5.1", "4.1", "[ $(stat -c %a 5.1) = 600 ]");
}

static void held_descriptors_go_to_the_next_daemon(void **state) {
    begin(state);
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    dict_add_uint(&request, "fd0", 0);
    dict_add_uint(&request, "held1", 1);
    start_with("1.1", "read -r code; exit $code", &(Descriptors){{ends[0], ends[1]}, 2});
    assert_true(dict_has(hear(KEEPER_STATE), "pidfd"));

    assert_int_equal(reconnect(), 1);
    hear(KEEPER_STATE);
    _cleanup_close_ int fd = message_take_fd(&heard, "held1");
    hear(KEEPER_READY);
    assert_int_equal(fd_write_all(fd, "9\n", 2), 0);
    expect_exit("1.1", 9);
}

static void leftovers_die_without_a_daemon_unless_in_their_grace_time(void **state) {
    begin(state);
    start("1.1", "sleep 999 &");
    expect_exit("1.1", 0);
    Cgroup cgroup = cgroup_of("1.1");
    const Proctrack proctrack = {&proctrack_cgroups, .fd = cgroup.dir_fd};
    assert_int_equal(tree_note(tree_at(&proctrack, cgroup.name), TERMINATED_ATTRIBUTE, "", 1), 0);
    start("2.1", "sleep 999 &");
    expect_exit("2.1", 0);
    start("3.1", "sleep 999 & until [ -e go ]; do sleep 0.01; done");
    hear(KEEPER_STATE);

    channel_free(TAKE_PTR(keeper));
    assert_int_equal(cgroup_wait_empty(cgroup_of("2.1"), PATIENCE), 0);
    assert_int_equal(mkdir("go", 0700), 0);
    assert_int_equal(cgroup_wait_empty(cgroup_of("3.1"), PATIENCE), 0);
    assert_int_equal(cgroup_is_populated(cgroup_of("1.1")), 1);
}

static void many_tasks_need_no_descriptors_and_no_listener(void **state) {
    enum {
        COUNT = 10 * SANDBOX_DESCRIPTOR_LIMIT
    };
    begin(state);
    char name[KEEPER_NAME_SIZE];
    for (int id = 1; id <= COUNT; id++) {
        snprintf(name, sizeof(name), "%d.1", id);
        dict_add_strv(&request, "argv", (char *[]){"sleep", "999", NULL});
        start(name, "");
        /* One by one, so that the states which nobody reads fill the socket. */
        WAIT_UNTIL(cgroup_is_populated(cgroup_of(name)) == 1);
    }
    assert_int_equal(reconnect(), COUNT);
    for (int id = 1; id <= COUNT; id++)
        assert_false(dict_has(hear(KEEPER_STATE), "status"));
    hear(KEEPER_READY);
}

static void a_task_opens_files_as_its_user_and_others_stay_out(void **state) {
    begin(state);
    if (geteuid() != 0) {
        print_message("# only root can become another user\n");
        skip();
    }
    dict_add_uint(&request, "uid", NOBODY);
    dict_add_uint(&request, "gid", NOBODY);
    dict_add_string(&request, "path1", "out");
    start("1.1", ":");
    expect_failure("1.1", STEP_OPEN, EACCES, "out");

    assert_int_equal(chmod("keeper", 0666), 0);
    assert_int_equal(seteuid(NOBODY), 0);
    _cleanup_(channel_freep) Channel *stranger = channel_new(socket_connect("keeper"));
    assert_int_equal(seteuid(0), 0);
    Message message;
    assert_int_equal(channel_wait(stranger, PATIENCE_MSEC, &message), -ECONNRESET);

    dict_add_uint(&request, "uid", NOBODY);
    dict_add_uint(&request, "gid", NOBODY);
    dict_add_bytes(&request, "groups", (gid_t[]){7, 8}, 2 * sizeof(gid_t));
    start("2.1", "[ \"$(id -u) $(id -G)\" = '65534 65534 7 8' ]");
    expect_exit("2.1", 0);
}

static void one_keeper_serves_a_socket_until_told_to_quit(void **state) {
    pid_t first = begin(state);
    int status;
    assert_true(waitpid(sandbox_start_keeper(sandbox), &status, 0) > 0);
    assert_int_equal(status, W_EXITCODE(1, 0));

    Message message;
    say(KEEPER_START, "../keeper", NULL);
    assert_int_equal(channel_wait(keeper, PATIENCE_MSEC, &message), -ECONNRESET);
    assert_int_equal(reconnect(), 0);
    say(KEEPER_QUIT, NULL, NULL);
    assert_int_equal(waitpid(first, &status, 0), first);
    assert_int_equal(status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        KEEPER_TEST(a_task_inherits_nothing),
        KEEPER_TEST(a_status_is_kept_until_released_and_no_start_runs_twice),
        KEEPER_TEST(a_failed_start_names_its_step_and_path),
        KEEPER_TEST(a_script_is_found_by_the_tasks_own_path),
        KEEPER_TEST(a_path_that_hangs_stalls_only_its_task),
        KEEPER_TEST(more_paths_may_hang_than_it_has_threads),
        KEEPER_TEST(a_core_dump_before_the_exec_spares_the_keeper),
        KEEPER_TEST(a_spare_log_is_taken_only_if_it_is_empty_and_nobody_has_it),
        KEEPER_TEST(held_descriptors_go_to_the_next_daemon),
        KEEPER_TEST(leftovers_die_without_a_daemon_unless_in_their_grace_time),
        KEEPER_TEST(many_tasks_need_no_descriptors_and_no_listener),
        KEEPER_TEST(a_task_opens_files_as_its_user_and_others_stay_out),
        KEEPER_TEST(one_keeper_serves_a_socket_until_told_to_quit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
