/* Runs a command as a container would: under a seccomp filter that refuses what Docker's default
 * profile refuses, and as the user nobody, who can write to no cgroup. It needs only the C library,
 * so that it can be built for any root. */

#include <errno.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534
#define EXIT_USAGE 2
#define EXIT_CANNOT_RUN 126
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define NEW_NAMESPACES                                                                             \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID |  \
     CLONE_NEWNET)

static const char usage[] =
    "usage: confine [--same-user] [--old-kernel] COMMAND...\n"
    "  --same-user   apply only the filter; without it, the caller must be root\n"
    "  --old-kernel  also hide the system calls that Linux has gained since 5.4\n";

static const unsigned refused[] = {
    __NR_io_uring_setup,
    __NR_io_uring_enter,
    __NR_io_uring_register,
    __NR_bpf,
    __NR_mount,
    __NR_umount2,
    __NR_pivot_root,
    __NR_fsopen,
    __NR_fsmount,
    __NR_move_mount,
    __NR_open_tree,
    __NR_unshare,
    __NR_setns,
    __NR_sethostname,
    __NR_keyctl,
    __NR_add_key,
    __NR_request_key,
    __NR_perf_event_open,
    __NR_userfaultfd,
    __NR_kcmp,
    __NR_pidfd_getfd,
    __NR_process_madvise,
    __NR_open_by_handle_at,
    __NR_quotactl,
    __NR_syslog,
    __NR_fanotify_init,
    __NR_mbind,
    __NR_get_mempolicy,
    __NR_set_mempolicy,
};

/* From Linux 5.1 on, a new system call has the same number on every architecture. */
#define LAST_CALL_OF_OLD_KERNEL __NR_clone3

typedef struct Filter {
    struct sock_filter code[2 * COUNT(refused) + 16];
    unsigned short n;
} Filter;

static void add(Filter *filter, struct sock_filter instruction) {
    filter->code[filter->n++] = instruction;
}

/* Fails the call with `error` if the loaded word passes the test against `value`. */
static void fail_if(Filter *filter, unsigned short test, unsigned value, unsigned error) {
    add(filter, (struct sock_filter)BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, 1));
    add(filter, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error));
}

static void load(Filter *filter, unsigned offset) {
    add(filter, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset));
}

/* A filter cannot read the flags of clone3(), so Docker says that there is no such call. */
static int apply_filter(bool old_kernel) {
    Filter filter = {0};
    load(&filter, offsetof(struct seccomp_data, nr));
    if (old_kernel)
        fail_if(&filter, BPF_JGT, LAST_CALL_OF_OLD_KERNEL, ENOSYS);
    for (size_t i = 0; i < COUNT(refused); i++)
        fail_if(&filter, BPF_JEQ, refused[i], EPERM);
    fail_if(&filter, BPF_JEQ, __NR_clone3, ENOSYS);
    add(&filter, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, __NR_clone, 0, 3));
    load(&filter, offsetof(struct seccomp_data, args[0]));
    fail_if(&filter, BPF_JSET, NEW_NAMESPACES, EPERM);
    add(&filter, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));

    const struct sock_fprog program = {filter.n, filter.code};
    if (geteuid() != 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

static int fail(const char *what) {
    fprintf(stderr, "confine: %s: %s\n", what, strerror(errno));
    return EXIT_CANNOT_RUN;
}

int main(__attribute__((unused)) int argc, char **argv) {
    bool same_user = false, old_kernel = false;
    for (argv++; *argv && **argv == '-'; argv++)
        if (strcmp(*argv, "--same-user") == 0)
            same_user = true;
        else if (strcmp(*argv, "--old-kernel") == 0)
            old_kernel = true;
        else
            break;
    if (!*argv || **argv == '-') {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }

    if (!same_user && (setgroups(0, NULL) < 0 || setgid(NOBODY) < 0 || setuid(NOBODY) < 0))
        return fail("cannot become nobody");
    if (apply_filter(old_kernel) < 0)
        return fail("cannot apply the filter");
    execvp(*argv, argv);
    return fail(*argv);
}
