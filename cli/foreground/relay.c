#include "cli/foreground/relay.h"

#include <fcntl.h>
#include <paths.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "cli/foreground/session.h"

#define CHUNK 16384
/* Checking a large process tree is slow, so sleep this many times as long as a check took. */
#define SLEEP_FACTOR 200

static bool is_foreground(int fd) {
    return tcgetpgrp(fd) == getpgrp();
}

static bool is_controlling(int fd) {
    return tcgetpgrp(fd) > 0;
}

bool relay_is_wanted(bool shows_output) {
    struct termios modes;
    if (!is_controlling(STDIN_FILENO) || tcgetattr(STDIN_FILENO, &modes) < 0)
        return false;
    /* The kernel stops a background job that reads its terminal, but would not stop the task, which
     * is in another session. The relay reads only while in the foreground. */
    if (!is_foreground(STDIN_FILENO))
        return true;
    /* Without OPOST, another `run` has made the terminal raw. Saving and later restoring those
     * modes would leave it raw. */
    return shows_output && (modes.c_oflag & OPOST);
}

int relay_open(Relay *relay, bool on_demand) {
    int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    relay->on_demand = on_demand;
    relay->user = open(_PATH_TTY, flags);
    if (relay->user < 0)
        return -errno;
    if (tcgetattr(relay->user, &relay->modes) < 0 ||
        (relay->master = posix_openpt(flags | O_NONBLOCK)) < 0 || unlockpt(relay->master) < 0 ||
        (relay->slave = ioctl(relay->master, TIOCGPTPEER, flags)) < 0)
        return -errno;
    /* In the background, the terminal has the modes of the shell's line editor, so they are not
     * copied. */
    if (is_foreground(relay->user) && tcsetattr(relay->slave, TCSANOW, &relay->modes) < 0)
        return -errno;
    relay_resize(relay);
    return 0;
}

void relay_add_streams(const Relay *relay, cgsched_options *request) {
    cgsched_options_set_flag(request, "terminal", true);
    cgsched_options_set_fd(request, "stdin", relay->slave);
    if (isatty(STDOUT_FILENO))
        cgsched_options_set_fd(request, "stdout", relay->slave);
    if (isatty(STDERR_FILENO))
        cgsched_options_set_fd(request, "stderr", relay->slave);
}

void relay_resize(const Relay *relay) {
    struct winsize size;
    if (relay->master >= 0 && ioctl(relay->user, TIOCGWINSZ, &size) == 0)
        ioctl(relay->master, TIOCSWINSZ, &size);
}

void relay_take_terminal(Relay *relay) {
    bool wanted = relay->master >= 0 && (relay->tty_is_open || !relay->on_demand) &&
                  is_foreground(relay->user);
    if (wanted && !relay->raw)
        tcgetattr(relay->user, &relay->modes);
    struct termios raw = relay->modes;
    cfmakeraw(&raw);
    if (relay->on_demand) /* other commands write to it too */
        raw.c_oflag = relay->modes.c_oflag;
    relay->raw = wanted && tcsetattr(relay->user, TCSADRAIN, &raw) == 0;
    relay_resize(relay);
}

void relay_give_terminal(Relay *relay) {
    if (TAKE(relay->raw, false))
        tcsetattr(relay->user, TCSADRAIN, &relay->modes);
}

static bool pass_output(Relay *relay) {
    char chunk[CHUNK];
    ssize_t n = read(relay->master, chunk, sizeof(chunk));
    if (n > 0)
        fd_write_all(relay->user, chunk, (size_t)n);
    return n > 0;
}

void relay_close(Relay *relay) {
    while (relay->master >= 0 && pass_output(relay))
        ;
    relay_give_terminal(relay);
    safe_close(relay->master);
    safe_close(relay->slave);
    safe_close(relay->user);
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
    ssize_t n = read(relay->user, chunk, sizeof(chunk));
    if (n <= 0) {
        relay->hung_up = n == 0 || (errno != EAGAIN && errno != EINTR);
        return RELAY_NO_KEY;
    }
    RelayKey key = find_own_key(relay, chunk, (size_t)n);
    if (key == RELAY_NO_KEY)
        buffer_append(&relay->typed, chunk, (size_t)n);
    return key;
}

static void check_tty_open(Relay *relay) {
    usec_t begun = clock_now(CLOCK_THREAD_CPUTIME_ID);
    relay->tty_is_open = is_foreground(relay->user) && session_has_tty_open(relay->master);
    usec_t rest = (clock_now(CLOCK_THREAD_CPUTIME_ID) - begun) * SLEEP_FACTOR;
    relay->next_check_at = clock_now(CLOCK_MONOTONIC) + MIN(rest, USEC_PER_SEC);
    if (!relay->tty_is_open)
        relay_give_terminal(relay);
    else if (!relay->raw)
        relay_take_terminal(relay);
}

/* Two changes must be polled for, as no signal announces them: a running job being brought to the
 * foreground, and the task opening or closing /dev/tty. */
bool relay_prepare(Relay *relay, struct pollfd fds[static 2]) {
    if (!relay->raw && !relay->on_demand)
        relay_take_terminal(relay);
    bool listens = relay->raw && !relay->hung_up && relay->typed.size < CHUNK;
    fds[0] = (struct pollfd){.fd = listens ? relay->user : -1, .events = POLLIN};
    fds[1] = (struct pollfd){.fd = relay->master,
                             .events = POLLIN | (relay->typed.size > 0 ? POLLOUT : 0)};
    return relay->on_demand || (relay->master >= 0 && !relay->raw);
}

RelayKey relay_pump(Relay *relay, const struct pollfd fds[static 2]) {
    /* Take the terminal before passing on a prompt, so that a password typed at it is not
     * echoed. */
    if (relay->on_demand && ((fds[1].revents && !relay->tty_is_open) ||
                             clock_now(CLOCK_MONOTONIC) >= relay->next_check_at))
        check_tty_open(relay);
    if (fds[1].revents & POLLIN)
        pass_output(relay);
    RelayKey key = fds[0].revents && relay->raw ? take_input(relay) : RELAY_NO_KEY;

    ssize_t n =
        relay->typed.size > 0 ? write(relay->master, relay->typed.data, relay->typed.size) : 0;
    if (n > 0)
        buffer_erase(&relay->typed, 0, (size_t)n);
    return key;
}
