#include "cli/foreground/progress.h"

#include <poll.h>
#include <signal.h>

#include "cli/foreground/signals.h"
#include "cli/output/format.h"
#include "cli/output/message.h"

#define FRAME_MS 200
/* Counting a long queue loads the daemon, so sleep this many times as long as a count took. */
#define SLEEP_FACTOR 20
/* Short, as neither Ctrl-C nor the end of the wait is noticed during a count. */
#define COUNT_TIMEOUT_MS 500
#define WIDEST_BAR 30
#define CLEAR_LINE "\r\033[K"

typedef struct Progress {
    cgsched_client *client; /* a second client, which never starts a daemon */
    cgsched_options *selection;
    usec_t since; /* when the first frame was drawn */
    int64_t ended_before;
} Progress;

static bool is_showing;

void progress_erase(void) {
    if (TAKE(is_showing, false))
        fputs(CLEAR_LINE, stderr);
}

static void progress_clear(Progress *progress) {
    cgsched_close(progress->client);
    cgsched_options_free(progress->selection);
    progress_erase();
}

static void on_notice(const char *text, _unused_ void *userdata) {
    progress_erase();
    message("%s", text);
}

static void describe(const Progress *progress, const cgsched_record *counts, int64_t ended,
                     int64_t total, Buffer *out) {
    static const State shown[] = {STATE_FAILED, STATE_CANCELLED, STATE_RUNNING, STATE_PAUSED};
    buffer_printf(out, "%" PRId64 "/%" PRId64, ended, total);
    for (size_t i = 0; i < ELEMENTSOF(shown); i++) {
        int64_t n = cgsched_record_int(counts, state_names[shown[i]], 0);
        if (n > 0)
            buffer_printf(out, ", %" PRId64 " %s", n, state_names[shown[i]]);
    }

    double elapsed = usec_to_seconds(clock_now(CLOCK_MONOTONIC) - progress->since);
    if (ended <= progress->ended_before || elapsed <= 0)
        return;
    double rate = (double)(ended - progress->ended_before) / elapsed;
    double scaled = rate >= 1 ? rate : rate >= 1.0 / 60 ? rate * 60 : rate * 3600;
    buffer_printf(out, ", %.*f/%s, %s left", scaled < 10, scaled,
                  rate >= 1          ? "s"
                  : rate >= 1.0 / 60 ? "min"
                                     : "h",
                  format_seconds((double)(int64_t)((double)(total - ended) / rate + 1)).text);
}

static void append_cells(Buffer *out, Colour colour, const char *cell, size_t n) {
    buffer_puts(out, colour_on(STDERR_FILENO, colour));
    while (n-- > 0)
        buffer_puts(out, cell);
    buffer_puts(out, colour_off(STDERR_FILENO));
}

static void draw(Progress *progress, const cgsched_record *counts) {
    int64_t total = MAX(cgsched_record_int(counts, "total", 0), 1);
    int64_t done = cgsched_record_int(counts, "done", 0);
    int64_t bad = cgsched_record_int(counts, "failed", 0);
    int64_t ended = done + bad + cgsched_record_int(counts, "cancelled", 0);
    if (progress->since == 0) {
        progress->since = clock_now(CLOCK_MONOTONIC);
        progress->ended_before = ended;
    }

    _cleanup_buffer_ Buffer text = {0}, line = {0};
    describe(progress, counts, ended, total, &text);
    size_t room = terminal_width(STDERR_FILENO) - 1, width = MIN(room / 4, WIDEST_BAR);
    size_t full = MIN((size_t)((int64_t)width * ended / total), width);
    size_t red = MIN((size_t)DIV_ROUND_UP((int64_t)width * bad, total), full);
    bool utf8 = terminal_is_utf8();

    buffer_putc(&line, '\r');
    append_cells(&line, COLOUR_GREEN, utf8 ? "█" : "#", full - red);
    append_cells(&line, COLOUR_RED, utf8 ? "▓" : "x", red);
    append_cells(&line, COLOUR_DIM, utf8 ? "░" : ".", width - full);
    buffer_putc(&line, ' ');
    text_append_fitted(&line, buffer_string(&text), saturating_sub(room, width + 1));
    fprintf(stderr, "%s\033[K", buffer_string(&line));
    is_showing = true;
}

/* Draws a frame, unless this is a background job. Returns the milliseconds until the next. */
static int refresh(Progress *progress, const ProgressHook *hook) {
    if ((hook && !hook->advance(progress->client, hook->userdata)) ||
        !terminal_is_capable(STDERR_FILENO))
        return FRAME_MS;

    _cleanup_record_ cgsched_record *counts = NULL;
    usec_t before = clock_now(CLOCK_MONOTONIC);
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if ((foreground < 0 || foreground == getpgrp()) &&
        cgsched_count(progress->client, progress->selection, &counts) >= 0)
        draw(progress, counts);
    usec_t rest = (clock_now(CLOCK_MONOTONIC) - before) * SLEEP_FACTOR / USEC_PER_MSEC;
    return (int)MIN(MAX(rest, FRAME_MS), 10 * FRAME_MS);
}

/* Resolves the selection to ids and starts the wait, so that the bar counts exactly the tasks that
 * are waited for. */
static int begin(Invocation *invocation, Progress *progress, cgsched_future **ret) {
    static const char *const filters[] = {"ids",   "all",    "group", "name",
                                          "state", "reason", "since", "until"};
    _cleanup_options_ cgsched_options *wait = xoptions(invocation->request);
    _cleanup_record_ cgsched_record *selected = NULL;
    usec_t began = clock_now(CLOCK_MONOTONIC), timeout = 0;
    int r = cgsched_select(invocation->client, invocation->request, &selected);
    if (r < 0)
        return r;
    const char *given = flag_value(invocation, "timeout");
    if (given && parse_duration(given, &timeout, NULL) >= 0)
        cgsched_options_set_double(
            wait, "timeout",
            usec_to_seconds(saturating_sub(began + timeout, clock_now(CLOCK_MONOTONIC))));

    size_t n;
    const cgsched_range *ids = cgsched_record_ids(selected, "ids", &n);
    for (size_t i = 0; i < ELEMENTSOF(filters); i++)
        cgsched_options_unset(wait, filters[i]);
    cgsched_options_set_ids(wait, "ids", ids, n);
    cgsched_options_set_ids(progress->selection, "ids", ids, n);
    cgsched_options_set_flag(wait, "passive", false);
    cgsched_set_notice_handler(invocation->client, on_notice, NULL);
    return cgsched_future_new(invocation->client, wait, ret);
}

int progress_wait(Invocation *invocation, const ProgressHook *hook, cgsched_future **ret) {
    _cleanup_(progress_clear) Progress progress = {.client = invocation_new_client(invocation),
                                                   .selection = xoptions(NULL)};
    cgsched_set_autostart(progress.client, false);
    cgsched_set_timeout(progress.client, COUNT_TIMEOUT_MS);
    int r = begin(invocation, &progress, ret);
    if (r < 0 || (r = cgsched_future_fd(*ret)) < 0)
        return r;

    _cleanup_close_ int signal_fd = signals_watch((const int[]){SIGINT, 0});
    struct pollfd fds[] = {{.fd = r, .events = POLLIN}, {.fd = signal_fd, .events = POLLIN}};
    for (int rest = FRAME_MS; cgsched_future_check(*ret, NULL) == 0 && !ferror(stdout);) {
        if (poll(fds, ELEMENTSOF(fds), rest) == 0)
            rest = refresh(&progress, hook);
        if (fds[1].revents) {
            on_notice("stopped waiting; the tasks go on", NULL);
            signals_die_of(SIGINT);
        }
    }
    signals_release(SIGINT);
    return 0;
}
