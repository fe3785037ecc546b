#include "cgroup/fork.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "cgroup/cgroup.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define CHILD_STACK_SIZE 32768
#endif

static struct clone_args clone_into(int cgroup_fd, const int *pidfd) {
    return (struct clone_args){
        .flags = (pidfd ? CLONE_PIDFD : 0) | CLONE_INTO_CGROUP,
        .pidfd = (uintptr_t)pidfd,
        .exit_signal = SIGCHLD,
        .cgroup = (uint64_t)cgroup_fd,
    };
}

/* The kernel itself refuses a size of 0 with EINVAL. */
bool clone3_is_allowed(void) {
    return syscall(SYS_clone3, NULL, 0) < 0 && errno == EINVAL;
}

/* The flags come first, and the pidfd third, on every architecture but s390. */
pid_t clone_process(unsigned long flags, int *ret_pidfd) {
    flags |= SIGCHLD | (ret_pidfd ? CLONE_PIDFD : 0);
#ifdef __s390__
    long pid = syscall(SYS_clone, NULL, flags, ret_pidfd, NULL, NULL);
#else
    long pid = syscall(SYS_clone, flags, NULL, ret_pidfd, NULL, NULL);
#endif
    return pid < 0 ? -errno : (pid_t)pid;
}

/* The child waits until it has been moved, and exits if the parent dies first. */
static pid_t fork_and_move(int cgroup_fd, int *ret_pidfd) {
    int go[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, go) < 0)
        return -errno;
    _cleanup_close_ int child_end = go[0], parent_end = go[1];
    char text[16];
    pid_t pid = clone_process(0, ret_pidfd);
    if (pid == 0) {
        closep(&parent_end);
        if (TEMP_FAILURE_RETRY(read(child_end, text, 1)) != 1)
            _exit(EXIT_FAILURE);
    }
    if (pid <= 0)
        return pid;

    snprintf(text, sizeof(text), "%d", (int)pid);
    int r = cgroup_write(cgroup_at(cgroup_fd, "."), "cgroup.procs", text);
    if (r >= 0) {
        (void)send(parent_end, "", 1, MSG_NOSIGNAL);
        return pid;
    }
    kill(pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    if (ret_pidfd)
        safe_close(*ret_pidfd);
    return r;
}

static pid_t fork_into(int cgroup_fd, int *ret_pidfd) {
    struct clone_args args = clone_into(cgroup_fd, ret_pidfd);
    long pid = syscall(SYS_clone3, &args, sizeof(args));
    if (pid >= 0)
        return (pid_t)pid;
    int r = -errno;
    return clone3_is_allowed() ? r : fork_and_move(cgroup_fd, ret_pidfd);
}

pid_t cgroup_fork(int cgroup_fd, int *ret_pidfd) {
    pid_t pid = cgroup_fd < 0 ? clone_process(0, ret_pidfd) : fork_into(cgroup_fd, ret_pidfd);
    if (pid < 0 && ret_pidfd)
        *ret_pidfd = -1; /* the kernel may have written a number before it failed */
    return pid;
}

#if defined(__x86_64__) && defined(__LP64__)

/* Before Linux 5.16, a core dump ends every process that shares the memory. The OOM killer would
 * too, but it never chooses the child of a vfork as its victim. */
bool cgroup_can_vfork(void) {
    struct utsname system;
    return clone3_is_allowed() && uname(&system) == 0 && strverscmp(system.release, "5.16") >= 0;
}

/* Calls clone3(), and `run` in the child. The child shares the stack, so returning through
 * syscall() would overwrite the parent's return address. It skips the red zone and aligns the stack
 * instead. */
static long clone_and_call(struct clone_args *args, void (*run)(void *), void *userdata) {
    long result = SYS_clone3;
    __asm__ volatile("syscall\n"
                     "test %%rax, %%rax\n"
                     "jnz 1f\n"
                     "sub $128, %%rsp\n"
                     "and $-16, %%rsp\n"
                     "mov %[userdata], %%rdi\n"
                     "call *%[run]\n"
                     "ud2\n"
                     "1:"
                     : "+a"(result)
                     : "D"(args), "S"(sizeof(*args)), [run] "b"(run), [userdata] "d"(userdata)
                     : "rcx", "r11", "cc", "memory");
    return result;
}

#else

bool cgroup_can_vfork(void) {
    return false;
}

static long clone_and_call(_unused_ struct clone_args *args, _unused_ void (*run)(void *),
                           _unused_ void *userdata) {
    return -ENOSYS;
}

#endif

pid_t cgroup_vfork(int cgroup_fd, void (*run)(void *userdata), void *userdata,
                   _Atomic pid_t *ret_pid) {
    struct clone_args args = clone_into(cgroup_fd, NULL);
    args.flags |= CLONE_VM | CLONE_VFORK | CLONE_PARENT_SETTID;
    args.parent_tid = (uintptr_t)ret_pid;
    long pid = clone_and_call(&args, run, userdata);
#ifdef __SANITIZE_ADDRESS__ /* the child never returned, so its frames are still poisoned */
    ASAN_UNPOISON_MEMORY_REGION((char *)__builtin_frame_address(0) - CHILD_STACK_SIZE,
                                CHILD_STACK_SIZE);
#endif
    return (pid_t)pid;
}
