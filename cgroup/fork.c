#include "cgroup/fork.h"

#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/macro.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define CHILD_STACK_SIZE 32768
#endif

static struct clone_args clone_into(int cgroup_fd, const int *pidfd) {
    return (struct clone_args){
        .flags = (pidfd ? CLONE_PIDFD : 0) | (cgroup_fd >= 0 ? CLONE_INTO_CGROUP : 0),
        .pidfd = (uintptr_t)pidfd,
        .exit_signal = SIGCHLD,
        .cgroup = (uint64_t)MAX(cgroup_fd, 0),
    };
}

pid_t cgroup_fork(int cgroup_fd, int *ret_pidfd) {
    struct clone_args args = clone_into(cgroup_fd, ret_pidfd);
    long pid = syscall(SYS_clone3, &args, sizeof(args));
    if (pid >= 0)
        return (pid_t)pid;
    if (ret_pidfd)
        *ret_pidfd = -1; /* the kernel may have written a number before it failed */
    return -errno;
}

#if defined(__x86_64__) && defined(__LP64__)

/* Before Linux 5.16, a core dump ends every process that shares the memory. The OOM killer would
 * too, but it never chooses the child of a vfork as its victim. */
bool cgroup_can_vfork(void) {
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "5.16") >= 0;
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
