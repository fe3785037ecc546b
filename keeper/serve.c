/* Whatever goes wrong with a connection, the keeper drops it. The daemon connects again and is
 * told the state of every child, so there is no other recovery to get right.
 *
 * All descriptors are polled edge-triggered, so that each change wakes only one of the threads. */

#include "keeper/serve.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

#include "base/file-identity.h"
#include "base/log.h"
#include "base/socket.h"
#include "keeper/events.h"
#include "keeper/prefetch.h"

#define EVENTS_AT_ONCE 16 /* and so a bound on the descriptors that wait to be sent */
#define READS_AT_ONCE 2
#define ACCEPT_RETRY (100 * USEC_PER_MSEC)
/* The least time between two firings of the timer. In a burst of short tasks, it would otherwise
 * fire for starts that have long ended. */
#define TIMER_INTERVAL (10 * USEC_PER_MSEC)

typedef enum Source {
    SOURCE_CHILDREN,
    SOURCE_EXITS,
    SOURCE_FAILURES,
    SOURCE_TIMER,
    SOURCE_WAKE,
    SOURCE_LISTENER,
    SOURCE_DAEMON,
    SOURCE_COUNT,
} Source;

typedef struct Server {
    Children *children;
    const char *root, *socket;
    struct stat bound; /* the socket's file, as it was made */
    SpawnThreads threads;
    int poll_fd, fds[SOURCE_COUNT];
    usec_t timer_at, timer_not_before; /* monotonic */
    /* Given up for a moment, so that a daemon gets in when descriptors have run out. */
    int spare_fd;
    bool cannot_accept;

    Channel *daemon;
    /* The "ready" that follows the first events of a connection is yet to be sent. */
    bool greeting;
    bool unread; /* its socket may hold more */
    bool behind; /* its socket is full */
} Server;

static int watch(const Server *server, int operation, Source source, unsigned events) {
    struct epoll_event event = {.events = events | EPOLLET, .data.u32 = source};
    return epoll_ctl(server->poll_fd, operation, server->fds[source], &event) < 0 ? -errno : 0;
}

/* Makes the socket; again, if the daemon has found it removed. */
static int listen_at_path(Server *server) {
    int fd = socket_listen(server->socket, 0600);
    if (fd < 0)
        return fd;
    (void)stat(server->socket, &server->bound);
    if (server->fds[SOURCE_LISTENER] >= 0)
        (void)watch(server, EPOLL_CTL_DEL, SOURCE_LISTENER, 0);
    safe_close(TAKE(server->fds[SOURCE_LISTENER], fd));
    return watch(server, EPOLL_CTL_ADD, SOURCE_LISTENER, EPOLLIN);
}

/* If the folder has been replaced, the path is another keeper's. */
static void remove_socket(const Server *server) {
    struct stat found;
    if (stat(server->socket, &found) == 0 && is_same_file(&found, &server->bound))
        unlink(server->socket);
}

/* A child before its exec has the socket open too, so closing would not end the watch. */
static void hang_up(Server *server) {
    if (server->daemon)
        (void)watch(server, EPOLL_CTL_DEL, SOURCE_DAEMON, 0);
    channel_free(TAKE_PTR(server->daemon));
    server->unread = server->behind = false;
}

static void disconnect(Server *server, int cause) {
    if (cause != -ECONNRESET && cause != -EPIPE)
        log_warning("dropped the daemon's connection: %s", strerror(-cause));
    hang_up(server);
    children_set_connected(server->children, false);
}

static int greet(Server *server) {
    server->fds[SOURCE_DAEMON] = channel_fd(server->daemon);
    children_set_connected(server->children, true);
    server->greeting = true;

    _cleanup_dict_ Dict hello = {0};
    dict_add_text(&hello, "op", KEEPER_HELLO);
    dict_add_int(&hello, "protocol", KEEPER_PROTOCOL);
    dict_add_text(&hello, "version", CGSCHED_VERSION);
    dict_add_int(&hello, "pid", getpid());
    dict_add_string(&hello, "root", server->root);
    dict_add_text(&hello, "tracking", server->children->proctrack.ops->name);
    dict_add_uint(&hello, "attempts", server->children->n);
    dict_add_bool(&hello, "lines", true);
    dict_add_bool(&hello, "inherits", true);
    dict_add_bool(&hello, "user_cgroups", true);
    dict_add_bool(&hello, "exec", true);
    dict_add_bool(&hello, "passes_cores", true);
    int r = channel_queue(server->daemon, &hello, NULL);
    return r < 0 ? r : watch(server, EPOLL_CTL_ADD, SOURCE_DAEMON, EPOLLIN);
}

/* Returns whether a connection was waiting. */
static bool accept_daemon(Server *server) {
    safe_close(server->spare_fd);
    int fd = accept4(server->fds[SOURCE_LISTENER], NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    server->cannot_accept = fd < 0 && errno != EAGAIN;

    struct ucred peer;
    if (fd >= 0 && socket_peer(fd, &peer) >= 0 && peer.uid == geteuid()) {
        hang_up(server);
        server->daemon = channel_new(fd);
        int r = server->daemon ? greet(server) : -ENOMEM;
        if (r < 0)
            disconnect(server, r);
    } else
        safe_close(fd);
    server->spare_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
    return fd >= 0;
}

static void accept_all(Server *server) {
    while (accept_daemon(server)) {
    }
}

static int queue_events(Server *server) {
    for (unsigned n = 0; n < EVENTS_AT_ONCE; n++) {
        _cleanup_dict_ Dict message = {0};
        Descriptors descriptors = {0};
        if (!events_next(&server->children->events, &message, &descriptors)) {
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

static int send_events(Server *server) {
    for (;;) {
        int r = channel_backlog(server->daemon) == 0 ? queue_events(server) : 0;
        if (r < 0 || channel_backlog(server->daemon) == 0)
            return r;
        r = channel_flush(server->daemon);
        if (r < 0 || channel_backlog(server->daemon) > 0)
            return r;
    }
}

static int write_to_daemon(Server *server) {
    int r = send_events(server);
    bool behind = channel_backlog(server->daemon) > 0;
    if (r < 0 || TAKE(server->behind, behind) == behind)
        return r;
    return watch(server, EPOLL_CTL_MOD, SOURCE_DAEMON, behind ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

static int handle_request(Server *server, Message *message) {
    const char *op = dict_get_string(&message->dict, "op");
    const char *name = dict_get_string(&message->dict, "name");
    if (!op)
        return -EBADMSG;
    if (streq(op, KEEPER_START))
        return children_start(server->children, message);
    if (streq(op, KEEPER_EXEC))
        return children_exec(server->children, message);
    if (streq(op, KEEPER_PROCEED))
        prefetch_proceed(&server->children->prefetch, children_find(server->children, name),
                         &message->dict);
    else if (streq(op, KEEPER_RECALL))
        prefetch_recall(&server->children->prefetch);
    else if (streq(op, KEEPER_RELEASE))
        children_release(server->children, name);
    else if (streq(op, KEEPER_LISTEN))
        (void)listen_at_path(server);
    else if (streq(op, KEEPER_QUIT))
        spawn_threads_stop(&server->threads);
    return 0;
}

/* Reads no further ahead than the threads can fork, as each start holds memory and descriptors. */
static int read_from_daemon(Server *server) {
    for (unsigned n = 0; n < READS_AT_ONCE; n++) {
        int r = channel_receive(server->daemon);
        server->unread = r >= 0;
        while (r >= 0) {
            _cleanup_(message_clear) Message message = {0};
            r = channel_next(server->daemon, &message);
            if (r <= 0)
                break;
            r = handle_request(server, &message);
        }
        if (r < 0)
            return r == -EAGAIN ? 0 : r;
    }
    return 0;
}

static void on_daemon(Server *server) {
    int r = server->daemon ? read_from_daemon(server) : 0;
    if (r < 0)
        disconnect(server, r);
}

static void on_child_exit(Server *server) {
    struct signalfd_siginfo signal;
    _unused_ ssize_t size = read(server->fds[SOURCE_CHILDREN], &signal, sizeof(signal));

    while (children_reap(server->children)) {
        /* Read all that the daemon has sent before a prefetched task takes the slot. A recall
         * may be there, for a cancel that a client was already told is done. */
        for (bool more = server->children->prefetch.n_waiting > 0; more; more = server->unread)
            on_daemon(server);
        children_conclude(server->children);
    }
}

static void on_timer(Server *server) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    server->timer_at = USEC_INFINITY;
    server->timer_not_before = now + TIMER_INTERVAL;
    children_handle_timers(server->children);
    if (server->cannot_accept)
        accept_all(server);
}

static void set_timer(Server *server) {
    usec_t at = children_deadline(server->children);
    if (server->cannot_accept)
        at = MIN(at, clock_now(CLOCK_MONOTONIC) + ACCEPT_RETRY);
    at = MAX(at, server->timer_not_before);
    if (at >= server->timer_at)
        return;
    server->timer_at = at;
    const struct itimerspec value = {.it_value = usec_to_timespec(at)};
    timerfd_settime(server->fds[SOURCE_TIMER], TFD_TIMER_ABSTIME, &value, NULL);
}

/* Returns a bit for each Source that has an event. */
static unsigned wait_for_events(Server *server) {
    struct epoll_event events[SOURCE_COUNT];
    int timeout = server->unread ? 0 : -1;
    int n = spawn_threads_poll(&server->threads, server->poll_fd, events, SOURCE_COUNT, timeout);

    unsigned sources = 0;
    for (int i = 0; i < n; i++)
        sources |= 1U << events[i].data.u32;
    return server->threads.stopping ? 0 : sources;
}

static void handle_events(Server *server, unsigned sources) {
    if (server->unread || sources & 1U << SOURCE_DAEMON)
        on_daemon(server);
    if (sources & 1U << SOURCE_FAILURES)
        children_read_failures(server->children);
    if (sources & 1U << SOURCE_EXITS)
        server->children->has_exits = true;
    if (sources & (1U << SOURCE_CHILDREN | 1U << SOURCE_EXITS))
        on_child_exit(server);
    if (sources & 1U << SOURCE_TIMER)
        on_timer(server);
    if (sources & 1U << SOURCE_LISTENER)
        accept_all(server);
}

static void turn(void *userdata) {
    Server *server = userdata;
    const Link *due = &server->children->due;
    int r = server->daemon ? write_to_daemon(server) : 0;
    if (r < 0)
        disconnect(server, r);
    set_timer(server);

    if (list_is_empty(due)) {
        handle_events(server, wait_for_events(server));
        return;
    }
    if (due->next != due->prev || server->unread) /* wake another thread for the rest */
        eventfd_write(server->fds[SOURCE_WAKE], 1);
    children_fork(server->children, &server->threads);
}

/* Signals are blocked rather than ignored, as a child has only its mask to undo. */
static int open_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGPIPE);
    sigaddset(&set, SIGXFSZ);
    return sigprocmask(SIG_SETMASK, &set, NULL) < 0 ? -1 : fd;
}

static int open_sources(Server *server) {
    int *fds = server->fds;
    if ((server->poll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        (fds[SOURCE_CHILDREN] = open_signals()) < 0 ||
        (fds[SOURCE_TIMER] = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) < 0 ||
        (fds[SOURCE_WAKE] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return -errno;
    int r = 0;
    for (Source source = 0; r >= 0 && source < SOURCE_LISTENER; source++)
        r = watch(server, EPOLL_CTL_ADD, source, EPOLLIN);
    return r < 0 ? r : listen_at_path(server);
}

int serve(Children *children, const char *socket, const char *root) {
    static Server server; /* its threads wait on it until the process ends */
    server = (Server){.children = children,
                      .root = root,
                      .socket = socket,
                      .spare_fd = -1,
                      .timer_at = USEC_INFINITY};
    server.fds[SOURCE_LISTENER] = -1;
    server.fds[SOURCE_EXITS] = children->exits_fd;
    server.fds[SOURCE_FAILURES] = children->failures_fd;
    int r = open_sources(&server);
    if (r >= 0)
        r = spawn_threads_run(&server.threads, turn, &server);
    remove_socket(&server);
    channel_free(TAKE_PTR(server.daemon));
    return r;
}
