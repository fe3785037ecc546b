#include "cli/foreground/enter-task.h"

#include <signal.h>

#include "cli/foreground/relay.h"
#include "cli/foreground/signals.h"
#include "cli/output/explain.h"
#include "cli/output/format.h"
#include "cli/output/message.h"

#define EXPLAIN_AFTER (2 * USEC_PER_SEC)

const int forwarded_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, 0};

static void explain_wait(cgsched_client *client, uint64_t id) {
    _cleanup_record_ cgsched_record *task = NULL;
    if (cgsched_get(client, id, &task) >= 0 && !state_has_ended(task_state(task)))
        message("task %" PRIu64 " has not started: %s", id,
                cgsched_record_string(task, "message") ?: state_names[task_state(task)]);
}

int await_task_start(cgsched_client *client, uint64_t id, usec_t patience, int signal_fd) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    _cleanup_(cgsched_future_freep) cgsched_future *future = NULL;
    cgsched_options_set_int(request, "ids", (int64_t)id);
    cgsched_options_set_flag(request, "started", true);
    if (patience != USEC_INFINITY)
        cgsched_options_set_double(request, "timeout", usec_to_seconds(patience));
    int r = cgsched_future_new(client, request, &future);
    if (r < 0 || (r = cgsched_future_fd(future)) < 0)
        return r;

    struct pollfd fds[] = {{.fd = r, .events = POLLIN}, {.fd = signal_fd, .events = POLLIN}};
    usec_t explain_at = clock_now(CLOCK_MONOTONIC) + EXPLAIN_AFTER;
    while ((r = cgsched_future_check(future, NULL)) == 0) {
        if (clock_now(CLOCK_MONOTONIC) >= explain_at) {
            explain_wait(client, id);
            explain_at = USEC_INFINITY;
        }
        poll(fds, ELEMENTSOF(fds), explain_at == USEC_INFINITY ? -1 : RELAY_POLL_MS);
        if (fds[1].revents)
            return signals_next(signal_fd);
    }
    return MIN(r, 0);
}

static int check_granted(cgsched_client *client, uint64_t id) {
    _cleanup_record_ cgsched_record *task = NULL;
    int r = cgsched_get(client, id, &task);
    if (r < 0)
        return client_error(client, r);
    if (!state_has_ended(task_state(task)))
        return EXIT_SUCCESS;
    explain_failure(task, false);
    return EXIT_TASK_FAILED;
}

int allocate(cgsched_client *client, cgsched_options *request, usec_t patience, uint64_t *ret_id) {
    const bool waits = patience > 0;
    cgsched_options_set_strings(request, "argv", (char *[]){"sleep", "infinity", NULL});
    _cleanup_close_ int signal_fd =
        waits ? signals_watch((const int[]){SIGHUP, SIGINT, SIGTERM, 0}) : -1;
    int r = cgsched_submit_one(client, request, ret_id);
    if (r < 0 || !waits)
        return r < 0 ? client_error(client, r) : EXIT_SUCCESS;
    if ((r = await_task_start(client, *ret_id, patience, signal_fd)) == 0)
        return check_granted(client, *ret_id);
    int code = r < 0 ? client_error(client, r) : EXIT_SUCCESS;

    _cleanup_options_ cgsched_options *selection = xoptions(NULL);
    cgsched_options_set_int(selection, "ids", (int64_t)*ret_id);
    if (cgsched_cancel(client, selection, NULL) < 0)
        message("%s", cgsched_error_message(client));
    if (r > 0)
        signals_die_of(r);
    return code;
}

static void relay_until_end(Relay *relay, int command_fd, int signal_fd) {
    struct pollfd fds[4] = {{.fd = command_fd, .events = POLLIN},
                            {.fd = signal_fd, .events = POLLIN}};
    while (!fds[0].revents) {
        poll(fds, ELEMENTSOF(fds), relay_prepare(relay, fds + 2) ? RELAY_POLL_MS : -1);
        relay_pump(relay, fds + 2);
        int number = fds[1].revents ? signals_next(signal_fd) : 0;
        if (number == SIGWINCH)
            relay_resize(relay);
        else if (number == SIGCONT)
            relay_take_terminal(relay);
        else if (number != 0)
            (void)cgsched_exec_signal(command_fd, number);
    }
}

static int watch_signals(void) {
    int numbers[ELEMENTSOF(forwarded_signals) + 2] = {SIGWINCH, SIGCONT};
    memcpy(numbers + 2, forwarded_signals, sizeof(forwarded_signals));
    return signals_watch(numbers);
}

int enter_task(cgsched_client *client, cgsched_options *request, bool wants_terminal,
               int *ret_status) {
    _cleanup_(relay_close) Relay relay = RELAY_NONE;
    if (wants_terminal && relay_is_wanted(isatty(STDOUT_FILENO))) {
        int r = relay_open(&relay, false);
        if (r < 0) {
            message("cannot make a terminal for the command: %s", strerror(-r));
            return EXIT_BROKEN;
        }
        relay.interactive = true; /* Ctrl-C is for the command, and not for its whole task */
        relay_add_streams(&relay, request);
    }

    _cleanup_close_ int command_fd = -1;
    cgsched_options_set_flag(request, "inherit-fds", true);
    int r = cgsched_exec(client, request, &command_fd);
    if (r >= 0) {
        _cleanup_close_ int signal_fd = watch_signals();
        relay_until_end(&relay, command_fd, signal_fd);
        r = cgsched_exec_wait(client, command_fd, ret_status);
    }
    relay_close(&relay);
    if (r != 0)
        message("%s", cgsched_error_message(client));
    return r < 0 ? EXIT_BROKEN : EXIT_SUCCESS;
}
