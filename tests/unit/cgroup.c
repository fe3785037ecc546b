/* cgroup/, against the real kernel. What needs a controller is tested in the guest. */

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/file.h"
#include "cgroup/capacity.h"
#include "cgroup/fork.h"
#include "cgroup/limits.h"
#include "cgroup/process.h"
#include "cgroup/tree.h"
#include "proctrack/usage.h"
#include "tests/support/sandbox.h"

#define MIB ((uint64_t)1 << 20)

static Cgroup make(const Sandbox *sandbox, const char *name) {
    Cgroup cgroup = cgroup_at(sandbox->cgroup_fd, name);
    assert_int_equal(cgroup_make(cgroup), 0);
    return cgroup;
}

static Tree tree_of(Cgroup cgroup, const Sandbox *sandbox) {
    static Proctrack proctrack;
    proctrack = (Proctrack){&proctrack_cgroups, cgroup.dir_fd, sandbox->cgroup_path.data, 0};
    return tree_at(&proctrack, cgroup.name);
}

static pid_t run_in(Cgroup cgroup, const char *script) {
    _cleanup_close_ int fd = cgroup_open(cgroup), pidfd = -1;
    pid_t pid = cgroup_fork(fd, &pidfd);
    if (pid == 0) {
        execl("/bin/sh", "sh", "-c", script, NULL);
        _exit(127);
    }
    assert_true(pid > 0 && pidfd >= 0);
    return pid;
}

static int signal_that_ended(pid_t pid) {
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

static int count_one(_unused_ pid_t id, void *count) {
    ++*(int *)count;
    return 0;
}

static int count_processes(Cgroup cgroup) {
    int count = 0;
    assert_int_equal(cgroup_each_process(cgroup, count_one, &count), 0);
    return count;
}

static void a_kill_empties_the_whole_tree(void **state) {
    Sandbox *sandbox = sandbox_of(state);
    Cgroup task = make(sandbox, "task"), inner = make(sandbox, "task/inner");
    pid_t outer_pid = run_in(task, "(setsid sleep 999 &); exec sleep 999");
    pid_t inner_pid = run_in(inner, "exec sleep 999");
    WAIT_UNTIL(count_processes(task) == 3);
    assert_int_equal(cgroup_wait_empty(task, USEC_PER_MSEC), -ETIMEDOUT);
    assert_int_equal(cgroup_remove(task), -EBUSY);

    assert_int_equal(cgroup_kill(task), 0);
    assert_int_equal(cgroup_wait_empty(task, PATIENCE), 0);
    assert_int_equal(signal_that_ended(outer_pid), SIGKILL);
    assert_int_equal(signal_that_ended(inner_pid), SIGKILL);
    assert_int_equal(cgroup_remove(task), 0);
    assert_int_equal(cgroup_open(task), -ENOENT);
    assert_int_equal(cgroup_is_populated(task), 0);
}

static void a_signal_reaches_members_and_no_neighbour(void **state) {
    Sandbox *sandbox = sandbox_of(state);
    Cgroup task = make(sandbox, "1.1"), neighbour = make(sandbox, "1.10");
    pid_t member = run_in(make(sandbox, "1.1/inner"), "exec sleep 999");
    pid_t bystander = run_in(neighbour, "exec sleep 999");
    Tree tree = tree_of(task, sandbox);
    assert_int_equal(tree_open_member(tree, bystander), -ESRCH);

    /* The neighbour's pid stands for one that was listed, and then reused outside the tree. */
    assert_int_equal(tree_signal_member(tree, bystander, signal_bit(SIGTERM)), 0);
    assert_int_equal(tree_signal(tree, signal_bit(SIGTERM)), 0);
    assert_int_equal(signal_that_ended(member), SIGTERM);
    assert_int_equal(tree_open_member(tree, member), -ESRCH);
    assert_int_equal(cgroup_kill(neighbour), 0);
    assert_int_equal(signal_that_ended(bystander), SIGKILL);
}

static void a_frozen_cgroup_uses_no_time(void **state) {
    Cgroup task = make(sandbox_of(state), "task"), clock = make(*state, "clock");
    run_in(task, "while :; do :; done");
    WAIT_UNTIL(tree_cpu_time(tree_of(task, *state)) > 0);
    CgroupEvents events;
    assert_int_equal(cgroup_freeze(task, true), 0);
    WAIT_UNTIL(cgroup_events(task, &events) >= 0 && events.frozen);

    /* The last instructions before it sleeps are counted a moment later. */
    usec_t used = tree_cpu_time(tree_of(task, *state)) + 5 * USEC_PER_MSEC;
    run_in(clock, "while :; do :; done");
    WAIT_UNTIL(tree_cpu_time(tree_of(clock, *state)) > 50 * USEC_PER_MSEC);
    assert_true(tree_cpu_time(tree_of(task, *state)) < used);
    assert_int_equal(cgroup_freeze(task, false), 0);
    WAIT_UNTIL(tree_cpu_time(tree_of(task, *state)) > used);
}

static void shared_pages_count_once_near_the_limit(void **state) {
    Cgroup task = make(sandbox_of(state), "task");
    run_in(task, "x=$(head -c 20000000 /dev/zero | tr '\\0' x)\n"
                 "for i in 1 2 3 4 5 6 7; do (sleep 999; :) & done; echo >ready; wait");
    WAIT_UNTIL(file_is_filled("ready") && count_processes(task) == 15);

    TreeSample rough, exact;
    assert_int_equal(tree_sample(tree_of(task, *state), UINT64_MAX, &rough), 0);
    assert_int_equal(tree_sample(tree_of(task, *state), MIB, &exact), 0);
    assert_int_equal(exact.threads, 15);
    assert_true(exact.memory > 19 * MIB);
    assert_true(rough.memory > 4 * exact.memory);
}

static void attributes_and_ids_last_as_long_as_the_cgroup(void **state) {
    Cgroup task = cgroup_at(sandbox_of(state)->cgroup_fd, "task");
    mode_t mask = umask(077);
    assert_int_equal(cgroup_ensure(task), 0);
    umask(mask);
    struct stat status;
    assert_int_equal(fstatat(task.dir_fd, task.name, &status, 0), 0);
    assert_int_equal(status.st_mode & 0777, 0755);

    Tree tree = tree_of(task, *state);
    char note[4];
    uint64_t first, second;
    assert_int_equal(cgroup_id(task, &first), 0);
    assert_int_equal(tree_note(tree, "user.test", "yes", 4), 0);
    assert_int_equal(tree_recall(tree, "user.test", note, sizeof(note)), 0);
    assert_string_equal(note, "yes");
    assert_int_equal(cgroup_make(task), -EEXIST);

    assert_int_equal(cgroup_remove(task), 0);
    assert_int_equal(tree_recall(tree, "user.test", note, sizeof(note)), -ENOENT);
    assert_int_equal(cgroup_make(task), 0);
    assert_int_equal(tree_recall(tree, "user.test", note, sizeof(note)), -ENODATA);
    assert_int_equal(cgroup_id(task, &second), 0);
    assert_int_not_equal(first, second);
}

static void a_start_time_lies_between_the_clocks_around_the_fork(void **state) {
    usec_t before = clock_now(CLOCK_BOOTTIME), birth;
    pid_t pid = run_in(make(sandbox_of(state), "task"),
                       "ln -s /bin/sh 'a) b c'; exec './a) b c' -c 'echo >ready; sleep 999'");
    usec_t after = clock_now(CLOCK_BOOTTIME);
    WAIT_UNTIL(file_is_filled("ready"));
    assert_int_equal(process_birth(pid, &birth), 0);
    assert_in_range(birth, before - 10 * USEC_PER_MSEC, after);
}

static void assert_folder(const char *mounts, const char *path, const char *expected) {
    _cleanup_buffer_ Buffer folder = {0};
    assert_int_equal(cgroup_folder_in(mounts, path, &folder, NULL), expected ? 0 : -ENOMEDIUM);
    assert_string_equal(buffer_string(&folder), expected ? expected : "");
}

static void paths_are_found_in_the_mounts(_unused_ void **state) {
    const char *v1 = "37 36 0:33 / /cg/cpu rw - cgroup cgroup rw,cpu\n";
    const char *hybrid = "37 36 0:33 / /cg/cpu rw - cgroup cgroup rw,cpu\n"
                         "46 36 0:42 / /cg/v\\0402 rw shared:9 - cgroup2 cgroup2 rw\n";
    const char *bound = "46 36 0:42 /box/a /cg rw - cgroup2 none rw\n";
    assert_folder(v1, "/", NULL);
    assert_folder(hybrid, "/", "/cg/v 2");
    assert_folder(hybrid, "/a/b", "/cg/v 2/a/b");
    assert_folder(hybrid, "/../outside", NULL);
    assert_folder(bound, "/box/a/b", "/cg/b");
    assert_folder(bound, "/box/ab", NULL);
}

static void values_are_found_by_whole_words(_unused_ void **state) {
    const char *text = "oom_kill 3\noom 2\nsome avg10=0.00 total=17\nVmSwap:\t  12 kB";
    assert_int_equal(cgroup_text_value(text, "oom"), 2);
    assert_int_equal(cgroup_text_value(text, "kill"), 0);
    assert_int_equal(cgroup_text_value(text, "total"), 17);
    assert_int_equal(cgroup_text_value(text, "VmSwap"), 12);
    assert_int_equal(cgroup_text_value(text, "kB"), 0);
}

static int list_setting(const CgroupSetting *setting, void *list) {
    if (!setting->is_default)
        buffer_printf(list, "%s=%s;", setting->file, setting->value);
    return 0;
}

static void assert_writes(CgroupLimits limits, unsigned controllers, const char *expected) {
    _cleanup_buffer_ Buffer list = {0};
    assert_int_equal(cgroup_each_setting(&limits, controllers, list_setting, &list), 0);
    assert_string_equal(buffer_string(&list), expected);
}

static void limits_become_values_that_the_kernel_takes(_unused_ void **state) {
    cpu_set_t cores = {0};
    CPU_SET(0, &cores);
    CPU_SET(1, &cores);
    CPU_SET(CPU_SETSIZE - 1, &cores);
    assert_writes((CgroupLimits){.cpus = 1000}, ~0U, "");
    assert_writes((CgroupLimits){.cpus_capped = true}, ~0U, "");
    assert_writes((CgroupLimits){.cpus = 500, .cpus_capped = true}, ~0U,
                  "cpu.weight=50;cpu.max=50000 100000;");
    assert_writes((CgroupLimits){.cpus = 1, .cpus_capped = true}, ~0U,
                  "cpu.weight=1;cpu.max=1000 1000000;");
    assert_writes((CgroupLimits){.cpus = 256000}, ~0U, "cpu.weight=10000;");
    assert_writes((CgroupLimits){.cpus = 4000, .idle = true}, ~0U, "cpu.weight=1;");
    assert_writes((CgroupLimits){.cores = &cores}, ~0U, "cpuset.cpus=0-1,1023-1023;");
    assert_writes((CgroupLimits){.memory = MIB, .oom_group = true, .pids = 9},
                  1U << CONTROLLER_MEMORY,
                  "memory.oom.group=1;memory.swap.max=0;memory.max=1048576;");
}

static void write_text(const char *path, const char *text) {
    assert_int_equal(make_folders_above(path, 0700), 0);
    assert_int_equal(file_write(path, 0600, text, strlen(text)), 0);
}

/* As Docker shows them on a v1 host: each mount begins at the container's own cgroup. */
static void limits_of_v1_are_found_through_a_containers_mounts(void **state) {
    const char *top = ((const Sandbox *)*state)->folder;
    _cleanup_free_ char *mounts =
        xasprintf("1 0 0:1 /docker/a %s/cpuset ro - cgroup cgroup rw,cpuset\n"
                  "2 0 0:2 /docker/a %s/cpu ro - cgroup cgroup rw,cpuacct,cpu\n"
                  "3 0 0:3 /docker/a %s/memory ro - cgroup cgroup rw,memory\n",
                  top, top, top);
    write_text("self/mountinfo", mounts);
    write_text("self/cgroup",
               "5:cpuset:/docker/a\n4:cpuacct,cpu:/docker/a/b\n3:memory:/docker/a\n");
    write_text("cpu/cpu.cfs_quota_us", "150000\n");
    write_text("cpu/cpu.cfs_period_us", "100000\n");
    write_text("cpu/b/cpu.cfs_quota_us", "-1\n");
    write_text("cpu/b/cpu.cfs_period_us", "100000\n");
    write_text("memory/memory.stat", "cache 0\nhierarchical_memory_limit 1048576\n");

    uint64_t cpus = 64000, memory = 1024 * MIB;
    cgroup_v1_narrow_capacity("self", &cpus, &memory);
    assert_int_equal(cpus, 1500);
    assert_int_equal(memory, MIB);
}

/* As in a Kubernetes pod with a limit of 500m. */
static void a_quota_below_one_cpu_leaves_room_for_one_task(void **state) {
    _cleanup_free_ char *folder = xasprintf("%s/pod/container", ((const Sandbox *)*state)->folder);
    write_text("pod/cgroup.events", "populated 1\nfrozen 0\n");
    write_text("pod/cpu.max", "50000 100000\n");
    write_text("pod/memory.max", "max\n");
    write_text("pod/container/cgroup.events", "populated 1\nfrozen 0\n");
    write_text("pod/container/cpu.max", "max 100000\n");
    write_text("pod/container/memory.max", "1048576\n");

    uint64_t cpus = 64000, memory = 1024 * MIB;
    cgroup_narrow_capacity(folder, &cpus, &memory);
    assert_int_equal(cpus, 1000);
    assert_int_equal(memory, MIB);
}

#define SANDBOXED(test) cmocka_unit_test_setup_teardown(test, sandbox_setup, sandbox_teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(a_kill_empties_the_whole_tree),
        SANDBOXED(a_signal_reaches_members_and_no_neighbour),
        SANDBOXED(a_frozen_cgroup_uses_no_time),
        SANDBOXED(shared_pages_count_once_near_the_limit),
        SANDBOXED(attributes_and_ids_last_as_long_as_the_cgroup),
        SANDBOXED(a_start_time_lies_between_the_clocks_around_the_fork),
        SANDBOXED(limits_of_v1_are_found_through_a_containers_mounts),
        SANDBOXED(a_quota_below_one_cpu_leaves_room_for_one_task),
        cmocka_unit_test(paths_are_found_in_the_mounts),
        cmocka_unit_test(values_are_found_by_whole_words),
        cmocka_unit_test(limits_become_values_that_the_kernel_takes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
