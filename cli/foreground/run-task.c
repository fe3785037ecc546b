#include "cli/foreground/run-task.h"

#include <signal.h>

#include "cli/foreground/relay.h"
#include "cli/foreground/signals.h"
#include "cli/output/explain.h"
#include "cli/output/format.h"
#include "cli/output/message.h"

/* If the task is still queued after this long, the user is told why. */
#define EXPLAIN_AFTER (2 * USEC_PER_SEC)
/* Signals are blocked while the task runs, so a call that waits long for the daemon would delay
 * Ctrl-C. */
#define CALL_TIMEOUT_MS 3000

typedef struct Run {
    Invocation *invocation;
    uint64_t id;
    cgsched_future *future;
    Relay relay;
    int interrupted_by; /* the signal that cancelled the task; or 0 */
} Run;

static void run_clear(Run *run) {
    cgsched_future_free(run->future);
    relay_close(&run->relay);
}

static cgsched_options *select_task(const Run *run) {
    cgsched_options *selection = xoptions(NULL);
    cgsched_options_set_int(selection, "ids", (int64_t)run->id);
    return selection;
}

static void steer(const Run *run, cgsched_operation *operation) {
    _cleanup_options_ cgsched_options *request = select_task(run);
    if (operation(run->invocation->client, request, NULL) < 0)
        message("%s", cgsched_error_message(run->invocation->client));
}

/* Cancels the task: with its grace time at the first signal, and at once at the second. */
static int interrupt(Run *run, int number) {
    _cleanup_options_ cgsched_options *request = select_task(run);
    cgsched_options_set_flag(request, "no-wait", true);
    cgsched_options_set_flag(request, "force", run->interrupted_by != 0);
    run->interrupted_by = number;
    return cgsched_cancel(run->invocation->client, request, NULL);
}

/* Pauses the task and stops this process until it is continued. `whole_job` also stops the rest of
 * the shell's job, for a Ctrl-Z that the relay read and the terminal so never sent to them. */
static void suspend(Run *run, bool whole_job) {
    steer(run, cgsched_pause);
    relay_give_terminal(&run->relay);
    /* SIGTSTP is blocked for the signalfd. Unblock it, so that it really stops this process. */
    sigset_t stop, before;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, &before);
    kill(whole_job ? 0 : getpid(), SIGTSTP);
    sigprocmask(SIG_SETMASK, &before, NULL);
    relay_take_terminal(&run->relay);
    steer(run, cgsched_resume);
}

static void forward(const Run *run, int number) {
    _cleanup_options_ cgsched_options *request = select_task(run);
    cgsched_options_set_int(request, "signal", number);
    cgsched_options_set_flag(request, "main", true);
    if (cgsched_signal(run->invocation->client, request, NULL) < 0)
        message("%s", cgsched_error_message(run->invocation->client));
}

static int on_signal(Run *run, int number) {
    if (number == SIGWINCH)
        relay_resize(&run->relay);
    else if (number == SIGCONT)
        relay_take_terminal(&run->relay);
    else if (number == SIGTSTP)
        suspend(run, false);
    else if (number == SIGUSR1 || number == SIGUSR2)
        forward(run, number);
    else if (number != 0)
        return interrupt(run, number);
    return 0;
}

static void explain_delay(const Run *run) {
    _cleanup_(cgsched_closep) cgsched_client *client = invocation_new_client(run->invocation);
    _cleanup_record_ cgsched_record *task = NULL;
    cgsched_set_autostart(client, false);
    cgsched_set_timeout(client, CALL_TIMEOUT_MS);
    if (cgsched_get(client, run->id, &task) >= 0 && task_elapsed(task) < 0 &&
        !state_has_ended(task_state(task)))
        message("task %" PRIu64 " has not started: %s", run->id,
                cgsched_record_string(task, "message") ?: state_names[task_state(task)]);
}

/* Relays the terminal and handles signals, until the task has ended or a call has failed. */
static int relay_until_end(Run *run) {
    _cleanup_close_ int signal_fd = signals_watch(
        (const int[]){SIGINT, SIGTERM, SIGHUP, SIGWINCH, SIGCONT, SIGTSTP, SIGUSR1, SIGUSR2, 0});
    int r = cgsched_future_fd(run->future);
    struct pollfd fds[4] = {{.fd = r, .events = POLLIN}, {.fd = signal_fd, .events = POLLIN}};
    usec_t explain_at =
        isatty(STDERR_FILENO) ? clock_now(CLOCK_MONOTONIC) + EXPLAIN_AFTER : USEC_INFINITY;

    while (r >= 0 && cgsched_future_check(run->future, NULL) == 0) {
        if (clock_now(CLOCK_MONOTONIC) >= explain_at) {
            explain_delay(run);
            explain_at = USEC_INFINITY;
        }
        bool must_poll = relay_prepare(&run->relay, fds + 2) || explain_at != USEC_INFINITY;
        poll(fds, ELEMENTSOF(fds), must_poll ? RELAY_POLL_MS : -1);

        RelayKey key = relay_pump(&run->relay, fds + 2);
        if (key == RELAY_SUSPEND)
            suspend(run, true);
        else if (key == RELAY_INTERRUPT)
            kill(0, SIGINT); /* to the whole job, as a terminal does, so a script stops too */
        else if (fds[1].revents)
            r = on_signal(run, signals_next(signal_fd));
    }
    return r;
}

static int exit_code_of(const cgsched_record *task) {
    int code = (int)cgsched_record_int(task, "exit_code", -1);
    int number = (int)cgsched_record_int(task, "signal", 0);
    Reason reason = task_reason(task);
    if (reason == REASON_EXIT && cgsched_record_count(task, "killed") > 0)
        message("task %" PRIu64 ": %s", task_id(task), cgsched_record_string(task, "message"));
    if (reason == REASON_EXIT && code >= 0)
        return code;
    /* Like a shell, print nothing for a death by SIGINT or SIGPIPE. */
    if (reason != REASON_SIGNAL || (number != SIGINT && number != SIGPIPE))
        explain_failure(task, false);

    if (reason == REASON_SIGNAL && number > 0)
        return 128 + number;
    if (reason == REASON_TIMEOUT)
        return EXIT_TIMEOUT;
    if (reason == REASON_START && (code == EXIT_CANNOT_RUN || code == EXIT_NOT_FOUND))
        return code;
    return EXIT_BROKEN;
}

static int wait_for_exit_code(Run *run) {
    cgsched_client *client = run->invocation->client;
    _cleanup_record_ cgsched_record *task = NULL;
    const cgsched_record *reply = NULL;
    cgsched_set_timeout(client, CALL_TIMEOUT_MS);
    int r = relay_until_end(run);
    cgsched_set_timeout(client, 0);
    relay_close(&run->relay);
    if (run->interrupted_by != 0 && r == -ETIMEDOUT)
        message("the scheduler does not answer; task %" PRIu64 " is cancelled once it does",
                run->id);
    if (run->interrupted_by != 0 && (r >= 0 || r == -ETIMEDOUT))
        signals_die_of(run->interrupted_by);

    if (r >= 0)
        r = cgsched_future_check(run->future, &reply);
    if (r >= 0 && cgsched_record_count(reply, "unsuccessful") == 0 &&
        cgsched_record_count(reply, "killed") == 0)
        return EXIT_SUCCESS;
    /* Free the future first, or it would send the closed terminal to a daemon that restarts. */
    cgsched_future_free(TAKE_PTR(run->future));
    if (r >= 0 && (r = cgsched_get(client, run->id, &task)) >= 0)
        return exit_code_of(task);

    int code = client_error(client, r);
    return code == EXIT_USAGE ? code : EXIT_BROKEN;
}

static int open_terminal(Run *run) {
    const Invocation *invocation = run->invocation;
    cgsched_options *request = invocation->request;
    bool is_forced = flag_given(invocation, "pty");
    if (flag_given(invocation, "no-pty"))
        return is_forced ? usage_error("--pty and --no-pty exclude each other") : EXIT_SUCCESS;
    bool on_demand = flag_given(invocation, "stdin") ||
                     !relay_is_wanted(!flag_given(invocation, "output") && isatty(STDOUT_FILENO));
    if (on_demand && is_forced)
        message("--pty has no effect: the task's stdin and stdout are not both your terminal");

    /* Most tasks never prompt, so they run without a terminal if none can be had. */
    int r = relay_open(&run->relay, on_demand);
    if (r < 0 && on_demand) {
        relay_close(&run->relay);
        return EXIT_SUCCESS;
    }
    if (r < 0) {
        message("cannot make a terminal for the task: %s\nto do without one: --no-pty",
                strerror(-r));
        return EXIT_BROKEN;
    }
    if (on_demand) {
        cgsched_options_set_fd(request, "tty", run->relay.slave);
        return EXIT_SUCCESS;
    }
    relay_add_streams(&run->relay, request);
    return EXIT_SUCCESS;
}

int run_task(Invocation *invocation) {
    _cleanup_(run_clear) Run run = {.invocation = invocation, .relay = RELAY_NONE};
    int code = open_terminal(&run);
    if (code != 0)
        return code;
    cgsched_options_set_flag(invocation->request, "inherit-fds", true);

    /* The task may start before the submit is answered. Signals that end this process need not
     * wait, as its death cancels the task. */
    signals_defer((const int[]){SIGWINCH, SIGTSTP, SIGUSR1, SIGUSR2, 0});
    int r = cgsched_run(invocation->client, invocation->request, &run.id, &run.future);
    return r < 0 ? client_error(invocation->client, r) : wait_for_exit_code(&run);
}
