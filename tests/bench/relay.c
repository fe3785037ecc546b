/* The least that a scheduler can cost if its clients reach it through sd-bus: a server with no
 * queue, cgroup or database, and a client that only calls it.
 *
 *     relay serve SOCKET           serves one client at a time, until it is killed
 *     relay METHOD SOCKET          makes one call
 *     relay METHOD SOCKET COUNT    makes that many, and prints the mean seconds of one
 *
 *     Submit    syncs a page, replies, and starts /bin/true
 *     Run       starts /bin/true, syncs a page meanwhile, and replies when it has ended
 *     Call      writes a line to `cat`, syncs a page meanwhile, and replies with the answer
 *     Echo      the same without the sync */

#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <systemd/sd-bus.h>

#include "base/clock.h"

typedef struct Server {
    int page_fd, to_cat, from_cat;
} Server;

static int check(int r, const char *what) {
    if (r < 0)
        errx(EXIT_FAILURE, "cannot %s", what);
    return r;
}

static pid_t start(char *program, const posix_spawn_file_actions_t *actions) {
    pid_t pid;
    check(-posix_spawn(&pid, program, actions, NULL, (char *[]){program, NULL}, environ),
          "start a program");
    return pid;
}

static void start_cat(Server *server) {
    int to[2], from[2];
    posix_spawn_file_actions_t actions;
    check(pipe2(to, O_CLOEXEC), "make a pipe");
    check(pipe2(from, O_CLOEXEC), "make a pipe");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, to[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, from[1], STDOUT_FILENO);
    start("/bin/cat", &actions);
    posix_spawn_file_actions_destroy(&actions);
    server->to_cat = to[1];
    server->from_cat = from[0];
}

static void sync_page(const Server *server) {
    static const char page[4096];
    check((int)pwrite(server->page_fd, page, sizeof(page), 0), "write the page");
    check(fdatasync(server->page_fd), "sync the page");
}

static int on_call(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *unused) {
    const Server *server = userdata;
    const char *method = sd_bus_message_get_member(message);
    char line[3] = "";
    if (sd_bus_message_is_method_call(message, NULL, NULL) <= 0)
        return 0;

    if (streq(method, "Submit"))
        sync_page(server);
    else if (streq(method, "Run")) {
        pid_t pid = start("/bin/true", NULL);
        sync_page(server);
        check(waitpid(pid, NULL, 0), "wait for the task");
    } else if (streq(method, "Call") || streq(method, "Echo")) {
        check((int)write(server->to_cat, "x\n", 2), "write to cat");
        if (streq(method, "Call"))
            sync_page(server);
        check((int)read(server->from_cat, line, 2), "read from cat");
    } else
        return 0; /* sd-bus replies with an error */

    check(sd_bus_reply_method_return(message, "s", line), "reply");
    if (streq(method, "Submit"))
        start("/bin/true", NULL);
    return 1;
}

static sd_bus *bus_on(int fd, bool is_server) {
    sd_bus *bus;
    check(sd_bus_new(&bus), "make a connection");
    check(sd_bus_set_fd(bus, fd, fd), "make a connection");
    if (is_server)
        check(sd_bus_set_server(bus, true, SD_ID128_ALLF), "make a connection");
    check(sd_bus_start(bus), "start the handshake");
    return bus;
}

static _Noreturn void serve(int listener) {
    Server server = {.page_fd =
                         check(open("page", O_WRONLY | O_CREAT | O_CLOEXEC, 0600), "make a file")};
    start_cat(&server);
    for (;;) {
        sd_bus *bus = bus_on(check(accept4(listener, NULL, NULL, SOCK_CLOEXEC), "accept"), true);
        check(sd_bus_add_filter(bus, NULL, on_call, &server), "take calls");
        for (int r; (r = sd_bus_process(bus, NULL)) >= 0;)
            if (r == 0)
                sd_bus_wait(bus, UINT64_MAX);
        sd_bus_close_unref(bus);
        while (waitpid(-1, NULL, WNOHANG) > 0) {
        }
    }
}

static void call(sd_bus *bus, const char *method) {
    check(sd_bus_call_method(bus, NULL, "/", "org.example.Relay", method, NULL, NULL, "s", "x"),
          "call the relay");
}

int main(int argc, char **argv) {
    if (argc < 3)
        errx(2, "usage: relay serve SOCKET, or relay METHOD SOCKET [COUNT]");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", argv[2]);
    int fd = check(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
    if (streq(argv[1], "serve")) {
        check(bind(fd, (struct sockaddr *)&address, sizeof(address)) ?: listen(fd, SOMAXCONN),
              "listen");
        serve(fd);
    }

    check(connect(fd, (struct sockaddr *)&address, sizeof(address)), "connect");
    sd_bus *bus = bus_on(fd, false);
    long count = argc > 3 ? strtol(argv[3], NULL, 10) : 1;
    usec_t begun = clock_now(CLOCK_MONOTONIC);
    for (long i = 0; i < count; i++)
        call(bus, argv[1]);
    if (argc > 3)
        printf("%.9f\n", usec_to_seconds(clock_now(CLOCK_MONOTONIC) - begun) / (double)count);
    sd_bus_close_unref(bus);
    return 0;
}
