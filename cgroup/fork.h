/* Starts a process directly in a cgroup, by clone3(). The C library does not know of the child, so
 * the child may only make system calls.
 *
 * Docker's seccomp profile refuses clone3(). The process is then made by clone(), and moved into
 * the cgroup before it does anything. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

bool clone3_is_allowed(void);

/* fork() with more CLONE_ flags. It returns as cgroup_fork() does. */
pid_t clone_process(unsigned long flags, int *ret_pidfd);
/* fork() into a cgroup, or with -1 into the caller's: the child's pid, 0 in the child, or a
 * negative errno. `ret_pidfd` may be NULL. */
pid_t cgroup_fork(int cgroup_fd, int *ret_pidfd);

/* Whether cgroup_vfork() works on this machine, and a crash of the child cannot kill the parent. */
bool cgroup_can_vfork(void);
/* The child calls `run`, which must not return, in the caller's memory and on its stack. The
 * calling thread waits until the child has run a program or ended, but *ret_pid is set
 * before the child begins. Returns the pid or a negative errno. */
pid_t cgroup_vfork(int cgroup_fd, void (*run)(void *userdata), void *userdata,
                   _Atomic pid_t *ret_pid);
