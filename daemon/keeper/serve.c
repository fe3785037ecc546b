/* Whatever goes wrong with a connection, the keeper drops it. The daemon connects again and is told
 * the state of every ward, so there is no other recovery to get right. */

#include "daemon/keeper/serve.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/log.h"
#include "base/socket.h"

#define NEWS_AT_ONCE 16 /* and so a bound on the descriptors that wait to be sent */
#define ACCEPT_RETRY_MSEC 100

typedef struct Server {
    Wards *wards;
    const char *root;
    int listen_fd, signal_fd;
    int spare_fd; /* given up for a moment, so that a daemon gets in when descriptors have run out
                   */
    bool cannot_accept;
    Channel *daemon;
    bool greeting;
    bool quit;
} Server;

static void disconnect(Server *server, int cause) {
    if (cause != -ECONNRESET && cause != -EPIPE)
        log_warning("dropped the daemon's connection: %s", strerror(-cause));
    channel_free(TAKE_PTR(server->daemon));
    wards_attend(server->wards, false);
}

static int greet(Server *server) {
    _cleanup_dict_ Dict hello = {0};
    dict_add_text(&hello, "op", KEEPER_HELLO);
    dict_add_int(&hello, "protocol", KEEPER_PROTOCOL);
    dict_add_text(&hello, "version", CGSCHED_VERSION);
    dict_add_int(&hello, "pid", getpid());
    dict_add_string(&hello, "root", server->root);
    dict_add_uint(&hello, "attempts", server->wards->n);
    wards_attend(server->wards, true);
    server->greeting = true;
    return channel_queue(server->daemon, &hello, NULL);
}

static void admit(Server *server) {
    safe_close(server->spare_fd);
    int fd = accept4(server->listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    server->cannot_accept = fd < 0 && errno != EAGAIN;

    struct ucred peer;
    if (fd >= 0 && socket_peer(fd, &peer) >= 0 && peer.uid == geteuid()) {
        channel_free(server->daemon);
        server->daemon = channel_new(fd);
        int r = server->daemon ? greet(server) : -ENOMEM;
        if (r < 0)
            disconnect(server, r);
    } else
        safe_close(fd);
    server->spare_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
}

static int queue_news(Server *server) {
    for (unsigned n = 0; n < NEWS_AT_ONCE; n++) {
        _cleanup_dict_ Dict message = {0};
        Descriptors descriptors = {0};
        if (!wards_next_news(server->wards, &message, &descriptors)) {
            if (!TAKE(server->greeting, false))
                return 0;
            dict_add_text(&message, "op", KEEPER_READY);
        }
        int r = channel_queue(server->daemon, &message, &descriptors);
        if (r < 0)
            return r;
    }
    return 0;
}

static int tell(Server *server) {
    for (;;) {
        int r = channel_backlog(server->daemon) == 0 ? queue_news(server) : 0;
        if (r < 0 || channel_backlog(server->daemon) == 0)
            return r;
        r = channel_flush(server->daemon);
        if (r < 0 || channel_backlog(server->daemon) > 0)
            return r;
    }
}

static int obey(Server *server, Message *message) {
    const char *op = dict_get_string(&message->dict, "op");
    if (!op)
        return -EBADMSG;
    if (streq(op, KEEPER_START))
        return wards_start(server->wards, message);
    if (streq(op, KEEPER_RELEASE))
        wards_release(server->wards, dict_get_string(&message->dict, "name"));
    else if (streq(op, KEEPER_QUIT))
        server->quit = true;
    return 0;
}

static int listen_to_daemon(Server *server) {
    int r = channel_receive(server->daemon);
    while (r >= 0) {
        _cleanup_(message_clear) Message message = {0};
        r = channel_next(server->daemon, &message);
        if (r <= 0)
            break;
        r = obey(server, &message);
    }
    return r == -EAGAIN ? 0 : r;
}

static void read_signals(Server *server) {
    struct signalfd_siginfo signals[4];
    ssize_t size = read(server->signal_fd, signals, sizeof(signals));
    for (ssize_t i = 0; i < size / (ssize_t)sizeof(signals[0]); i++)
        if (signals[i].ssi_signo == SIGTERM)
            server->quit = true;
    wards_reap(server->wards);
}

/* Signals are blocked rather than ignored, as a child has only its mask to undo. */
static int open_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SIGTERM);
    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGPIPE);
    sigaddset(&set, SIGXFSZ);
    return fd < 0 || sigprocmask(SIG_SETMASK, &set, NULL) < 0 ? -errno : fd;
}

static void turn(Server *server) {
    int timeout = wards_ripen(server->wards);
    int r = server->daemon ? tell(server) : 0;
    if (r < 0)
        disconnect(server, r);

    enum {
        SIGNALS,
        FAILURES,
        DAEMON,
        LISTENER,
        COUNT
    };
    bool resting = TAKE(server->cannot_accept, false);
    bool behind = server->daemon && channel_backlog(server->daemon) > 0;
    struct pollfd fds[COUNT] = {
        [SIGNALS] = {server->signal_fd, POLLIN, 0},
        [FAILURES] = {server->wards->failures_fd, POLLIN, 0},
        [DAEMON] = {server->daemon ? channel_fd(server->daemon) : -1,
                    behind ? POLLIN | POLLOUT : POLLIN, 0},
        [LISTENER] = {resting ? -1 : server->listen_fd, POLLIN, 0},
    };
    if (poll(fds, COUNT, resting && timeout < 0 ? ACCEPT_RETRY_MSEC : timeout) <= 0)
        return;

    r = fds[DAEMON].revents & ~POLLOUT ? listen_to_daemon(server) : 0;
    if (r < 0)
        disconnect(server, r);
    if (fds[FAILURES].revents)
        wards_read_failures(server->wards);
    if (fds[SIGNALS].revents)
        read_signals(server);
    if (fds[LISTENER].revents)
        admit(server);
}

int serve(Wards *wards, int listen_fd, const char *root) {
    Server server = {.wards = wards, .root = root, .listen_fd = listen_fd, .spare_fd = -1};
    server.signal_fd = open_signals();
    if (server.signal_fd < 0)
        return server.signal_fd;
    while (!server.quit)
        turn(&server);
    channel_free(server.daemon);
    safe_close(server.signal_fd);
    safe_close(server.spare_fd);
    return 0;
}
