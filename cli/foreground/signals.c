#include "cli/foreground/signals.h"

#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "base/macro.h"

static sigset_t unless_ignored(const int *numbers) {
    sigset_t set;
    sigemptyset(&set);
    for (; *numbers; numbers++) {
        struct sigaction action;
        if (sigaction(*numbers, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, *numbers);
    }
    return set;
}

void signals_defer(const int *numbers) {
    const sigset_t set = unless_ignored(numbers);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

int signals_watch(const int *numbers) {
    const sigset_t set = unless_ignored(numbers);
    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return -errno;
    sigprocmask(SIG_BLOCK, &set, NULL);
    return fd;
}

int signals_next(int fd) {
    struct signalfd_siginfo info;
    return read(fd, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : 0;
}

void signals_release(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

void signals_die_of(int number) {
    fflush(stdout);
    signal(number, SIG_DFL);
    signals_release(number);
    raise(number);
    _exit(128 + number);
}
