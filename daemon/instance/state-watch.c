#include "daemon/instance/state-watch.h"

#include <sys/inotify.h>

#include "base/alloc.h"
#include "base/file-identity.h"
#include "base/file.h"
#include "base/log.h"
#include "base/socket.h"
#include "daemon/store/store.h"

/* Repairs wait this long, as `rm -r` fails on a folder in which a file appears while it works. */
#define SETTLE_TIME (200 * USEC_PER_MSEC)
#define RETRY_TIME USEC_PER_SEC
#define FOLDER_EVENTS (IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_MOVE_SELF)

struct StateWatch {
    Loop *loop;
    const Location *location;
    void (*review)(void *userdata);
    void *userdata;
    Watch inotify;
    Timer timer;

    struct stat socket;
    bool made_socket;
};

static void review_after(StateWatch *watch, usec_t delay) {
    timer_start(&watch->timer, watch->loop, clock_now(CLOCK_MONOTONIC) + delay, watch->review,
                watch->userdata);
}

void state_watch_retry(StateWatch *watch) {
    review_after(watch, RETRY_TIME);
}

/* Which file it was does not matter, as the review looks at them all. */
static void on_events(void *userdata, _unused_ unsigned revents) {
    StateWatch *watch = userdata;
    char events[4096];
    if (read(watch->inotify.fd, events, sizeof(events)) > 0 && !timer_is_started(&watch->timer))
        review_after(watch, SETTLE_TIME);
}

/* A folder above can be renamed too. Not all of those may be readable, and so watchable. */
static int watch_folder(const StateWatch *watch, const char *folder) {
    _cleanup_free_ char *above = xstrdup(folder);
    for (char *slash; (slash = strrchr(above, '/')) && slash > above;) {
        *slash = '\0';
        (void)inotify_add_watch(watch->inotify.fd, above, IN_MOVE_SELF | IN_MASK_ADD);
    }
    return inotify_add_watch(watch->inotify.fd, folder, FOLDER_EVENTS) < 0 ? -errno : 0;
}

static int start_inotify(StateWatch *watch) {
    int fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (fd < 0)
        return -errno;
    watch_start(&watch->inotify, watch->loop, fd, POLLIN, on_events, watch);
    _cleanup_free_ char *store = xasprintf("%s/" STORE_FILE, watch->location->state);
    (void)inotify_add_watch(fd, store, IN_CLOSE_WRITE); /* as after `cp` onto it */
    return watch_folder(watch, watch->location->state)
               ?: watch_folder(watch, watch->location->runtime);
}

StateWatch *state_watch_new(Loop *loop, const Location *location, void (*review)(void *userdata),
                            void *userdata) {
    StateWatch *watch = xnew(StateWatch);
    *watch =
        (StateWatch){.loop = loop, .location = location, .review = review, .userdata = userdata};
    (void)stat(location->socket, &watch->socket); /* which the service manager may have made */

    int r = start_inotify(watch);
    if (r < 0)
        log_warning("cannot watch %s, so a removed socket will not be made again: %s; raise the "
                    "sysctls fs.inotify.max_user_instances and max_user_watches",
                    location->state, strerror(-r));
    return watch;
}

void state_watch_free(StateWatch *watch) {
    if (!watch)
        return;
    if (watch->made_socket && state_watch_has_socket(watch))
        unlink(watch->location->socket);
    watch_close(&watch->inotify);
    timer_stop(&watch->timer);
    free(watch);
}

bool state_watch_has_socket(const StateWatch *watch) {
    return path_leads_to(watch->location->socket, &watch->socket, NULL);
}

int state_watch_listen(StateWatch *watch, bool shared, Error *error) {
    const Location *location = watch->location;
    /* Make the socket's folder again only for the shared service. Any other scheduler's socket is
     * in the state folder, which must not be made again. */
    if (location->kind == LOCATION_SYSTEM && make_folders(location->runtime, 0755) >= 0 &&
        watch_is_started(&watch->inotify))
        (void)watch_folder(watch, location->runtime);

    int fd = socket_listen(location->socket, shared ? 0666 : 0600);
    if (fd < 0)
        return error_set_errno(error, fd, "cannot listen on %s", location->socket);
    (void)stat(location->socket, &watch->socket);
    watch->made_socket = true;
    return fd;
}
