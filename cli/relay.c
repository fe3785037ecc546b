#include "cli/relay.h"

#include <fcntl.h>
#include <paths.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "cli/session.h"

#define CHUNK 16384
#define REST_PER_LOOK 200 /* so that looking at a large tree takes little of a core */

static bool is_foreground(int fd) {
    return tcgetpgrp(fd) == getpgrp();
}

bool relay_is_wanted(void) {
    return is_foreground(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

int relay_open(Relay *relay, bool on_demand) {
    int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    relay->on_demand = on_demand;
    relay->input =
        relay_is_wanted() ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : open(_PATH_TTY, flags);
    if (relay->input < 0)
        return -errno;
    relay->output = relay_is_wanted() ? STDOUT_FILENO : relay->input;
    if (tcgetattr(relay->input, &relay->modes) < 0 ||
        (relay->master = posix_openpt(flags | O_NONBLOCK)) < 0 || unlockpt(relay->master) < 0 ||
        (relay->slave = ioctl(relay->master, TIOCGPTPEER, flags)) < 0)
        return -errno;
    /* In the background, the modes are those of the shell's line editor. */
    if (is_foreground(relay->input) && tcsetattr(relay->slave, TCSANOW, &relay->modes) < 0)
        return -errno;
    relay_resize(relay);
    return 0;
}

void relay_resize(const Relay *relay) {
    struct winsize size;
    if (relay->master >= 0 && ioctl(relay->input, TIOCGWINSZ, &size) == 0)
        ioctl(relay->master, TIOCSWINSZ, &size);
}

void relay_take_terminal(Relay *relay) {
    bool wanted =
        relay->master >= 0 && (relay->demanded || !relay->on_demand) && is_foreground(relay->input);
    if (wanted && relay->on_demand && !relay->raw)
        tcgetattr(relay->input, &relay->modes);
    struct termios raw = relay->modes;
    cfmakeraw(&raw);
    if (relay->on_demand) /* others write to it too */
        raw.c_oflag = relay->modes.c_oflag;
    relay->raw = wanted && tcsetattr(relay->input, TCSADRAIN, &raw) == 0;
    relay_resize(relay);
}

void relay_give_terminal(Relay *relay) {
    if (TAKE(relay->raw, false))
        tcsetattr(relay->input, TCSADRAIN, &relay->modes);
}

static bool pass_output(Relay *relay) {
    char chunk[CHUNK];
    ssize_t n = read(relay->master, chunk, sizeof(chunk));
    if (n > 0)
        fd_write_all(relay->output, chunk, (size_t)n);
    return n > 0;
}

void relay_close(Relay *relay) {
    while (relay->master >= 0 && pass_output(relay))
        ;
    relay_give_terminal(relay);
    safe_close(relay->master);
    safe_close(relay->slave);
    safe_close(relay->input);
    buffer_clear(&relay->typed);
    *relay = RELAY_NONE;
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
    if ((!interrupt && !suspend) || relay->interactive || session_does_job_control(relay->master))
        return RELAY_NO_KEY;
    return interrupt ? RELAY_INTERRUPT : RELAY_SUSPEND;
}

static RelayKey take_input(Relay *relay) {
    char chunk[CHUNK];
    ssize_t n = read(relay->input, chunk, sizeof(chunk));
    if (n <= 0) {
        relay->hung_up = n == 0 || (errno != EAGAIN && errno != EINTR);
        return RELAY_NO_KEY;
    }
    RelayKey key = find_own_key(relay, chunk, (size_t)n);
    if (key == RELAY_NO_KEY)
        buffer_append(&relay->typed, chunk, (size_t)n);
    return key;
}

static void look_for_demand(Relay *relay) {
    usec_t begun = clock_now(CLOCK_THREAD_CPUTIME_ID);
    relay->demanded = is_foreground(relay->input) && session_has_tty_open(relay->master);
    usec_t rest = (clock_now(CLOCK_THREAD_CPUTIME_ID) - begun) * REST_PER_LOOK;
    relay->look_at = clock_now(CLOCK_MONOTONIC) + MIN(rest, USEC_PER_SEC);
    if (!relay->demanded)
        relay_give_terminal(relay);
    else if (!relay->raw)
        relay_take_terminal(relay);
}

/* No signal tells a running job that it has been brought to the foreground, nor that the task has
 * opened or closed /dev/tty. */
bool relay_prepare(Relay *relay, struct pollfd fds[static 2]) {
    if (!relay->raw && !relay->on_demand)
        relay_take_terminal(relay);
    bool listens = relay->raw && !relay->hung_up && relay->typed.size < CHUNK;
    fds[0] = (struct pollfd){.fd = listens ? relay->input : -1, .events = POLLIN};
    fds[1] = (struct pollfd){.fd = relay->master,
                             .events = POLLIN | (relay->typed.size > 0 ? POLLOUT : 0)};
    return relay->on_demand || (relay->master >= 0 && !relay->raw);
}

RelayKey relay_pump(Relay *relay, const struct pollfd fds[static 2]) {
    /* Before a prompt is shown, so that what is typed at it is not echoed. */
    if (relay->on_demand &&
        ((fds[1].revents && !relay->demanded) || clock_now(CLOCK_MONOTONIC) >= relay->look_at))
        look_for_demand(relay);
    if (fds[1].revents & POLLIN)
        pass_output(relay);
    RelayKey key = fds[0].revents && relay->raw ? take_input(relay) : RELAY_NO_KEY;

    ssize_t n =
        relay->typed.size > 0 ? write(relay->master, relay->typed.data, relay->typed.size) : 0;
    if (n > 0)
        buffer_erase(&relay->typed, 0, (size_t)n);
    return key;
}
