#include "base/libc.h"

#if !__GLIBC_PREREQ(2, 32)
#include <signal.h>
#include <stdio.h>

/* The tables that glibc 2.32 replaced with these functions. It still exports them. */
extern const char *const sys_sigabbrev[_NSIG];

const char *sigabbrev_np(int number) {
    return number > 0 && number < _NSIG ? sys_sigabbrev[number] : NULL;
}

const char *sigdescr_np(int number) {
    return number > 0 && number < _NSIG ? sys_siglist[number] : NULL;
}

/* Unlike strerror(), this is safe in the child of a fork. */
const char *strerrordesc_np(int number) {
    return number >= 0 && number < _sys_nerr ? _sys_errlist[number] : NULL;
}
#endif
