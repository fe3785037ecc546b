#include "cli/logs/in-order.h"

#include "cli/logs/print.h"
#include "cli/output/format.h"
#include "cli/output/message.h"

/* After printing for this long, it lets the bar be drawn and Ctrl-C be noticed. */
#define LONGEST_TURN USEC_PER_SEC
/* How many of the next tasks are checked in one turn, so that a long sweep costs no more. */
#define LOOKAHEAD 20000

static int print_prefixed(const InOrder *order, Log *log, FILE *out) {
    _cleanup_buffer_ Buffer prefix = {0};
    char chunk[LOG_CHUNK], last = '\n';
    ssize_t n;
    sweep_expand(&order->sweep, order->row, order->prefix, SWEEP_PLAIN, &prefix);
    while (!ferror(out) && (n = log_peek(log, chunk)) != 0) {
        if (n < 0)
            return (int)n;
        for (const char *p = chunk, *end; p < chunk + n; p = end) {
            end = memchr(p, '\n', (size_t)(chunk + n - p));
            end = end ? end + 1 : chunk + n;
            if (last == '\n')
                fprintf(out, "%s\t", buffer_string(&prefix));
            fwrite(p, 1, (size_t)(end - p), out);
            last = end[-1];
        }
        log_consume(log, chunk, (size_t)n);
    }
    if (last != '\n')
        putc('\n', out);
    return 0;
}

static void print_log(InOrder *order, Log *log, FILE *out) {
    if (log->path || log_size(log) == 0) /* a file that -o or --error names is not repeated */
        return;
    progress_erase();
    int r = order->prefix ? print_prefixed(order, log, out) : log_print_bytes(log, out);
    fflush(out);
    order->has_failed |= output_has_failed();
    if (r < 0)
        message("cannot read the log of task %" PRIu64 ": %s", log->id, strerror(-r));
    /* A script must not take a part of the output for the whole. */
    order->has_failed |= r < 0 || (out == stdout && log->told_of_cap);
    if (log->n_recent > 0 && isatty(fileno(out)))
        order->is_mid_line = !order->prefix && log->recent[log->n_recent - 1] != '\n';
}

/* Prints nothing if it fails, so that it can be tried again. */
static int print_next(InOrder *order, cgsched_client *client) {
    IdRange *range = &order->ids.ranges[order->n_printed];
    _cleanup_(log_clear) Log out = LOG_OF(range->first), err = LOG_OF(range->first);
    int r = log_open(&out, client, "stdout", 0);
    if (r < 0 || (r = log_open(&err, client, "stderr", out.attempt)) < 0)
        return r;
    print_log(order, &out, stdout);
    print_log(order, &err, stderr);
    order->row++;
    order->n_printed += range->first++ == range->last;
    return 0;
}

static bool has_more(const InOrder *order) {
    return order->n_printed < order->ids.n && !ferror(stdout);
}

static bool advance(cgsched_client *client, void *userdata) {
    InOrder *order = userdata;
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    _cleanup_record_ cgsched_record *reply = NULL;
    _cleanup_ids_ Ids next = {0}, ended = {0};
    for (size_t i = order->n_printed, n = 0; i < order->ids.n && n < LOOKAHEAD; i++) {
        IdRange range = range_take(order->ids.ranges[i], LOOKAHEAD - n, false);
        ids_add_range(&next, range.first, range.last);
        n += range_size(range);
    }
    options_add_ids(request, "ids", &next);
    cgsched_options_set(request, "state", "done,failed,cancelled");
    if (next.n > 0 && cgsched_select(client, request, &reply) >= 0)
        record_ids(reply, "ids", &ended);
    ids_normalize(&ended);

    usec_t until = clock_now(CLOCK_MONOTONIC) + LONGEST_TURN;
    while (has_more(order) && ids_contains(&ended, order->ids.ranges[order->n_printed].first))
        if (print_next(order, client) < 0 || clock_now(CLOCK_MONOTONIC) > until)
            break;
    return !order->is_mid_line;
}

static int finish(cgsched_client *client, void *userdata) {
    InOrder *order = userdata;
    int r = 0;
    while (r >= 0 && has_more(order))
        r = print_next(order, client);
    return r;
}

ProgressHook in_order_hook(InOrder *order) {
    return (ProgressHook){advance, finish, order};
}
