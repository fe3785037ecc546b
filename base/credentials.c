#include "base/credentials.h"

#include <sys/syscall.h>

/* On some 32-bit machines, the calls without the suffix 32 take 16-bit ids. */
#ifdef SYS_setresuid32
#define ID_SYSCALL(name) SYS_##name##32
#else
#define ID_SYSCALL(name) SYS_##name
#endif

int credentials_assume(const Credentials *credentials) {
    uid_t uid = credentials->uid;
    gid_t gid = credentials->gid;
    if (syscall(ID_SYSCALL(setgroups), credentials->n_groups, credentials->groups) < 0 ||
        syscall(ID_SYSCALL(setresgid), gid, gid, gid) < 0 ||
        syscall(ID_SYSCALL(setresuid), uid, uid, uid) < 0)
        return -errno;
    return 0;
}
