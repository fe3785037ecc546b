/* cgsched-top: the program that `cgsched top` becomes, once it has checked its command line. */
#include <poll.h>

#include "cli/output/message.h"
#include "cli/top/paint.h"
#include "cli/top/top.h"

#define NOTICE_TIME (4 * USEC_PER_SEC)
#define FIRST_INTERVAL (250 * USEC_PER_MSEC) /* short, as rates need two samples */
#define CALL_TIMEOUT_MS 5000                 /* no key is read during a call */
#define SLEEP_FACTOR 10 /* so a costly filter takes at most a tenth of the daemon's time */

static int renew(Top *top) {
    const Row *row = top->follows ? top_row(top) : NULL;
    Snapshot fresh = {0};
    int r = snapshot_take(&fresh, top->client, &top->filter, row && !row->is_sweep ? row->id : 0,
                          &top->snapshot);
    top->is_stale = false;
    buffer_clear(&top->outage);
    if (r < 0) {
        const char *why = r == -ENOTCONN ? "the scheduler is not running; 'cgsched start' starts it"
                                         : cgsched_error_message(top->client);
        buffer_printf(&top->outage, "Not up to date: %.*s", (int)strcspn(why, "\n"), why);
        snapshot_clear(&fresh);
        return r;
    }

    const Row *same = row ? snapshot_find(&fresh, row->id, row->is_sweep) : NULL;
    top->cursor = same ? (size_t)(same - fresh.rows.items)
                       : MIN(top->cursor, saturating_sub(fresh.rows.n, 1));
    snapshot_clear(&top->snapshot);
    top->snapshot = fresh;
    pane_load(&top->pane, top->client, top_row(top));
    return 0;
}

static bool terminal_is_gone(void) {
    struct pollfd input = {.fd = STDIN_FILENO};
    return poll(&input, 1, 0) > 0;
}

static void run(Top *top, usec_t interval) {
    usec_t now = clock_now(CLOCK_MONOTONIC), due = now + MIN(interval, FIRST_INTERVAL), pressed = 0;
    while (!top->quits && !terminal_is_gone()) {
        const Row *row = top_row(top);
        if (row && !row->is_sweep && row->id != top->pane.id)
            pane_load(&top->pane, top->client, row);
        top_draw(top);

        wint_t key = 0;
        timeout((int)DIV_ROUND_UP(saturating_sub(due, clock_now(CLOCK_MONOTONIC)), USEC_PER_MSEC));
        int got = get_wch(&key);
        now = clock_now(CLOCK_MONOTONIC);
        if (got != ERR) {
            top_handle_key(top, key, got == KEY_CODE_YES);
            pressed = now;
        } else if (top->mode != MODE_CONFIRM && now - pressed > NOTICE_TIME)
            buffer_clear(&top->notice);

        if (!top->quits && (top->is_stale || now >= due)) {
            usec_t begun = clock_now(CLOCK_MONOTONIC);
            renew(top);
            now = clock_now(CLOCK_MONOTONIC);
            due = now + MAX(interval, SLEEP_FACTOR * MIN(now - begun, USEC_PER_SEC));
        }
    }
}

static void top_clear(Top *top) {
    snapshot_clear(&top->snapshot);
    filter_clear(&top->filter);
    pane_clear(&top->pane);
    ids_clear(&top->pending.ids);
    buffer_clear(&top->outage);
    buffer_clear(&top->input);
    buffer_clear(&top->notice);
    cgsched_close(top->client);
}

int main(int argc, char **argv) {
    _cleanup_(top_clear) Top top = {0};
    Error error = {0};
    usec_t interval = 0;
    if (argc != 4 || parse_duration(argv[2], &interval, NULL) < 0)
        return usage_error("this program is run by 'cgsched top'");
    if (filter_parse(&top.filter, argv[3], &error) < 0)
        return usage_error("%s", error.message);

    must(cgsched_open(NULL,
                      streq(argv[1], "private")  ? CGSCHED_PRIVATE
                      : streq(argv[1], "shared") ? CGSCHED_SHARED
                                                 : 0,
                      &top.client));
    cgsched_set_notice_handler(top.client, message_notice, NULL);
    int r = renew(&top);
    if (r < 0)
        return client_error(top.client, r);
    cgsched_set_notice_handler(top.client, NULL, NULL);
    cgsched_set_timeout(top.client, CALL_TIMEOUT_MS);
    /* A `top` that was left open must not restart a daemon that `cgsched stop` ended. */
    cgsched_set_autostart(top.client, false);

    if (!paint_begin())
        return usage_error("the terminal type '%s' is not known here\ntry TERM=xterm cgsched top",
                           getenv("TERM") ?: "");
    run(&top, interval);
    paint_end();
    return EXIT_SUCCESS;
}
