/* What glibc has gained since 2.31, the oldest release that cgsched builds with. */
#pragma once

#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#if __GLIBC_PREREQ(2, 32)
#include <sys/single_threaded.h>

static inline int process_is_single_threaded(void) {
    return __libc_single_threaded;
}
#else
/* Weak, so that a program built with an old glibc finds it when it runs with a newer one. */
extern char __libc_single_threaded __attribute__((weak));

static inline int process_is_single_threaded(void) {
    return &__libc_single_threaded && __libc_single_threaded;
}

/* These have our prefix in the object files, so that they cannot hide those of a newer glibc. */
const char *sigabbrev_np(int number) __asm__("compat_sigabbrev_np");
const char *sigdescr_np(int number) __asm__("compat_sigdescr_np");
const char *strerrordesc_np(int number) __asm__("compat_strerrordesc_np");
#endif

#if !__GLIBC_PREREQ(2, 34)
#define SYS_close_range __NR_close_range

static inline int close_range(unsigned first, unsigned last, int flags) {
    return (int)syscall(SYS_close_range, first, last, flags);
}
#endif

#if !__GLIBC_PREREQ(2, 36)
#define P_PIDFD ((idtype_t)3)
#endif

#ifndef SYS_openat2
#define SYS_openat2 __NR_openat2
#endif
