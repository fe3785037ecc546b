#include "tests/support/sandbox.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/file.h"
#include "cgroup/fork.h"
#include "cgroup/tree.h"
#include "protocol/keeper.h"

static int make_cgroup(Sandbox *sandbox) {
    Buffer *path = &sandbox->cgroup_path;
    int r = cgroup_path_of(0, path);
    if (r < 0)
        return r;
    buffer_printf(path, "%s%s", path->size > 1 ? "/" : "", basename(sandbox->folder));
    r = cgroup_folder_of(buffer_string(path), &sandbox->cgroup_folder, NULL);
    Cgroup cgroup = cgroup_at(AT_FDCWD, sandbox->cgroup_folder.data);
    return r < 0 || (r = cgroup_make(cgroup)) < 0 ? r : cgroup_open(cgroup);
}

int sandbox_setup(void **state) {
    Sandbox *sandbox = *state = xnew(Sandbox);
    snprintf(sandbox->folder, sizeof(sandbox->folder), "/tmp/cgsched-test-XXXXXX");
    if (!mkdtemp(sandbox->folder) || chmod(sandbox->folder, 0755) < 0 || chdir(sandbox->folder) < 0)
        return -1;
    int fd = make_cgroup(sandbox);
    sandbox->cgroup_fd = MAX(fd, -1);
    return 0;
}

static int remove_entry(const char *path, _unused_ const struct stat *status, _unused_ int type,
                        _unused_ struct FTW *executor_kind) {
    return remove(path);
}

int sandbox_teardown(void **state) {
    Sandbox *sandbox = *state;
    Cgroup cgroup = cgroup_at(AT_FDCWD, sandbox->cgroup_folder.data);
    bool failed = sandbox->cgroup_fd >= 0 &&
                  (cgroup_kill(cgroup) < 0 || cgroup_wait_empty(cgroup, PATIENCE) < 0 ||
                   cgroup_remove(cgroup) < 0);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    failed |= chdir("/") < 0 || nftw(sandbox->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) < 0;
    safe_close(sandbox->cgroup_fd);
    buffer_clear(&sandbox->cgroup_path);
    buffer_clear(&sandbox->cgroup_folder);
    free(sandbox);
    return -failed;
}

Sandbox *sandbox_of(void **state) {
    Sandbox *sandbox = *state;
    if (sandbox->cgroup_fd < 0) {
        print_message("# this user may not make a cgroup here\n");
        skip();
    }
    return sandbox;
}

static char *built_program(const char *name) {
    _cleanup_free_ char *self = realpath("/proc/self/exe", NULL);
    assert(self);
    *strrchr(self, '/') = '\0';
    return xasprintf("%s/../../%s", self, name);
}

pid_t sandbox_start_keeper(const Sandbox *sandbox) {
    _cleanup_free_ char *program = built_program(KEEPER_PROGRAM);
    _cleanup_free_ char *socket = xasprintf("%s/keeper", sandbox->folder);
    Cgroup cgroup = cgroup_at(sandbox->cgroup_fd, KEEPER_CGROUP_NAME);
    assert_int_equal(cgroup_ensure(cgroup), 0);
    _cleanup_close_ int fd = cgroup_open(cgroup), pidfd = -1;
    pid_t pid = cgroup_fork(fd, &pidfd);
    if (pid == 0) {
        signal(SIGINT, SIG_IGN);
        dup2(open("keeper.log", O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO);
        setrlimit(RLIMIT_NOFILE,
                  &(struct rlimit){SANDBOX_DESCRIPTOR_LIMIT / 2, SANDBOX_DESCRIPTOR_LIMIT});
        execl(program, program, socket, NULL);
        _exit(127);
    }
    assert_true(pid > 0);
    return pid;
}

void assert_file_holds(const char *path, const char *text) {
    _cleanup_buffer_ Buffer actual = {0};
    assert_int_equal(file_read_at(AT_FDCWD, path, SIZE_MAX, &actual), 0);
    assert_string_equal(buffer_string(&actual), text);
}

bool file_is_filled(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_size > 0;
}
