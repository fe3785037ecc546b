#include "cli/relay.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/file.h"

#define CHUNK 16384

static bool is_foreground(void) {
    return tcgetpgrp(STDIN_FILENO) == getpgrp();
}

bool relay_is_wanted(void) {
    return is_foreground() && isatty(STDOUT_FILENO);
}

int relay_open(Relay *relay) {
    int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    if (tcgetattr(STDIN_FILENO, &relay->modes) < 0 ||
        (relay->master = posix_openpt(flags | O_NONBLOCK)) < 0 || unlockpt(relay->master) < 0 ||
        (relay->slave = ioctl(relay->master, TIOCGPTPEER, flags)) < 0 ||
        tcsetattr(relay->slave, TCSANOW, &relay->modes) < 0)
        return -errno;
    relay_resize(relay);
    return 0;
}

void relay_resize(const Relay *relay) {
    struct winsize size;
    if (relay->master >= 0 && ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(relay->master, TIOCSWINSZ, &size);
}

void relay_take_terminal(Relay *relay) {
    struct termios raw = relay->modes;
    cfmakeraw(&raw);
    relay->raw =
        relay->master >= 0 && is_foreground() && tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
    relay_resize(relay);
}

void relay_give_terminal(Relay *relay) {
    if (TAKE(relay->raw, false))
        tcsetattr(STDIN_FILENO, TCSADRAIN, &relay->modes);
}

static bool pass_output(Relay *relay) {
    char chunk[CHUNK];
    ssize_t n = read(relay->master, chunk, sizeof(chunk));
    if (n > 0)
        fd_write_all(STDOUT_FILENO, chunk, (size_t)n);
    return n > 0;
}

void relay_close(Relay *relay) {
    while (relay->master >= 0 && pass_output(relay))
        ;
    relay_give_terminal(relay);
    safe_close(relay->master);
    safe_close(relay->slave);
    buffer_clear(&relay->typed);
    *relay = RELAY_NONE;
}

/* A shell that has no line editor still shows itself by shielding itself from Ctrl-Z. */
static bool does_job_control(pid_t pid) {
    _cleanup_buffer_ Buffer status = {0};
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/status", (int)pid);
    if (pid <= 0 || file_read_at(AT_FDCWD, path, 1 << 16, &status) < 0)
        return false;
    const char *ignored = strstr(buffer_string(&status), "\nSigIgn:");
    return ignored && (strtoull(ignored + strlen("\nSigIgn:"), NULL, 16) >> (SIGTSTP - 1) & 1);
}

static void note_line_editor(Relay *relay) {
    struct termios modes;
    if (!relay->interactive && tcgetattr(relay->slave, &modes) == 0)
        relay->interactive = (modes.c_lflag & (ICANON | ISIG)) != (ICANON | ISIG);
}

static RelayKey find_own_key(Relay *relay, const char *typed, size_t size) {
    const cc_t *keys = relay->modes.c_cc;
    bool interrupt = keys[VINTR] != _POSIX_VDISABLE && memchr(typed, keys[VINTR], size);
    bool suspend = keys[VSUSP] != _POSIX_VDISABLE && memchr(typed, keys[VSUSP], size);
    note_line_editor(relay);
    if ((!interrupt && !suspend) || relay->interactive || does_job_control(tcgetsid(relay->master)))
        return RELAY_NO_KEY;
    return interrupt ? RELAY_INTERRUPT : RELAY_SUSPEND;
}

static RelayKey take_input(Relay *relay) {
    char chunk[CHUNK];
    ssize_t n = read(STDIN_FILENO, chunk, sizeof(chunk));
    if (n <= 0) {
        relay->hung_up = n == 0 || (errno != EAGAIN && errno != EINTR);
        return RELAY_NO_KEY;
    }
    RelayKey key = find_own_key(relay, chunk, (size_t)n);
    if (key == RELAY_NO_KEY)
        buffer_append(&relay->typed, chunk, (size_t)n);
    return key;
}

void relay_prepare(const Relay *relay, struct pollfd fds[static 2]) {
    bool listens = relay->raw && !relay->hung_up && relay->typed.size < CHUNK;
    fds[0] = (struct pollfd){.fd = listens ? STDIN_FILENO : -1, .events = POLLIN};
    fds[1] = (struct pollfd){.fd = relay->master,
                             .events = POLLIN | (relay->typed.size > 0 ? POLLOUT : 0)};
}

RelayKey relay_pump(Relay *relay, const struct pollfd fds[static 2]) {
    if (fds[1].revents & POLLIN)
        pass_output(relay);
    RelayKey key = fds[0].revents ? take_input(relay) : RELAY_NO_KEY;

    ssize_t n =
        relay->typed.size > 0 ? write(relay->master, relay->typed.data, relay->typed.size) : 0;
    if (n > 0)
        buffer_erase(&relay->typed, 0, (size_t)n);
    return key;
}
