#include "base/crash.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/uio.h>

#include "base/macro.h"

static const char *wanted;
static atomic_ulong n_reached;

/* Runs before main(), as crash points are reached on several threads. */
__attribute__((constructor)) static void read_wanted(void) {
    wanted = secure_getenv("CGSCHED_CRASH");
}

void crash_point(const char *name) {
    const char *rest = wanted ? startswith(wanted, name) : NULL;
    if (!rest || (*rest != '\0' && *rest != ':'))
        return;
    if (++n_reached < (*rest ? strtoul(rest + 1, NULL, 10) : 1))
        return;

    const struct iovec line[] = {{"crash point ", 12}, {(char *)name, strlen(name)}, {"\n", 1}};
    _unused_ ssize_t n = writev(STDERR_FILENO, line, ELEMENTSOF(line));
    kill(getpid(), SIGKILL);
}
