#include "daemon/exec/slurm/control.h"

#include <signal.h>

#include "base/log.h"
#include "daemon/exec/slurm/cluster.h"
#include "daemon/exec/slurm/command.h"
#include "daemon/exec/slurm/job.h"
#include "daemon/exec/slurm/query.h"

#define TRIES 3
#define TRY_INTERVAL (2 * USEC_PER_SEC)
#define REST_AFTER_TRIES (30 * USEC_PER_SEC)
#define MOST_JOBS_IN_ORDER 10000
/* Slurm kills a job KillWait after it was cancelled. This is the default. */
#define KILL_WAIT (30 * USEC_PER_SEC)

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

typedef struct Action {
    Order order;
    int signal;
} Action;

void control_request(SlurmJob *job, unsigned effects) {
    const Attempt *attempt = job->attempt;
    if (effects & EFFECT_SIGNAL) {
        job->signals |= attempt->signals;
        job->main_signals |= attempt->main_signals;
        job->newly_signalled = true;
        if (!attempt->running)
            query_soon(job->cluster, true);
    }

    if (effects & EFFECT_KILL)
        job->stop = STOP_KILL;
    else if ((effects & EFFECT_TERMINATE) && attempt->running && attempt->grace > KILL_WAIT)
        job->signals |= SIGNAL_BIT(SIGTERM);
    else if (effects & EFFECT_TERMINATE)
        job->stop = MAX(job->stop, STOP_TERMINATE);

    /* A new request ends the long wait after TRIES failures, but not the short waits between
     * them. */
    if (job->n_failed_orders == 0)
        job->order_at = 0;
    cluster_wake(job->cluster);
}

static Action next_action(const SlurmJob *job) {
    const Attempt *attempt = job->attempt;
    if (job->stop > job->stop_sent)
        return (Action){!job->dequeued           ? ORDER_DEQUEUE
                        : job->stop == STOP_KILL ? ORDER_KILL
                                                 : ORDER_CANCEL,
                        0};
    /* A soft cancel lets a running task run out, but a pending one must not start. */
    if (attempt->stop == STOP_SOFT && !attempt->running && !job->dequeued)
        return (Action){ORDER_DEQUEUE, 0};
    if (job->stop != STOP_NONE || job->leaving)
        return (Action){ORDER_NONE, 0};

    if (attempt->paused ? !attempt->running && !job->held : job->held)
        return (Action){attempt->paused ? ORDER_HOLD : ORDER_RELEASE, 0};
    /* A signal waits for the query that tells whether the job has started. */
    if (!attempt->running)
        return (Action){ORDER_NONE, 0};
    if (attempt->paused != job->frozen)
        return (Action){ORDER_SIGNAL, attempt->paused ? SIGSTOP : SIGCONT};
    if (job->signals != 0)
        return (Action){ORDER_SIGNAL, __builtin_ctzll(job->signals) + 1};
    if (job->main_signals != 0)
        return (Action){ORDER_SIGNAL_MAIN, __builtin_ctzll(job->main_signals) + 1};
    return (Action){ORDER_NONE, 0};
}

static void note_done(SlurmJob *job, Order order, int signal) {
    job->n_failed_orders = 0;
    text_replace(&job->order_error, NULL);
    if (order == ORDER_DEQUEUE)
        job->dequeued = true;
    else if (order == ORDER_KILL || order == ORDER_CANCEL)
        job->stop_sent = order == ORDER_KILL ? STOP_KILL : STOP_TERMINATE;
    else if (order == ORDER_SIGNAL && (job->signals & SIGNAL_BIT(signal)))
        job->signals &= ~SIGNAL_BIT(signal);
    else if (order == ORDER_SIGNAL_MAIN)
        job->main_signals &= ~SIGNAL_BIT(signal);
    else {
        if (order == ORDER_SIGNAL)
            job->frozen = signal == SIGSTOP;
        else
            job->held = order == ORDER_HOLD;
        job_store(job);
    }
}

static void note_failed(SlurmJob *job, const char *complaint) {
    job->n_failed_orders = (job->n_failed_orders + 1) % TRIES;
    job->order_at =
        clock_now(CLOCK_MONOTONIC) + (job->n_failed_orders > 0 ? TRY_INTERVAL : REST_AFTER_TRIES);
    text_replace(&job->order_error, complaint);
}

/* A job that has ended meanwhile is no failure. */
static bool has_failed(const ChildResult *result) {
    static const char *const harmless[] = {"Invalid job id", "already", "has finished", NULL};
    if (result->exit_code == 0)
        return false;
    if (result->exit_code > 128 || result->errors.size == 0)
        return true;

    _cleanup_free_ char *text = xstrdup(buffer_string(&result->errors));
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n"));)
        if (*line && !text_mentions(line, harmless))
            return true;
    return false;
}

static void on_ordered(void *userdata, const ChildResult *result) {
    Cluster *cluster = userdata;
    _cleanup_free_ char *complaint = has_failed(result) ? command_complaint(result) : NULL;
    cluster->orderer = NULL;
    if (complaint)
        log_warning("cannot cancel, hold or signal the Slurm jobs of user %u: %s",
                    cluster->credentials.uid, complaint);

    LIST_FOREACH (job, &cluster->jobs, SlurmJob, link) {
        if (!TAKE(job->ordered, false) || job->phase != JOB_SUBMITTED)
            continue;
        if (complaint)
            note_failed(job, complaint);
        else
            note_done(job, cluster->order, cluster->order_signal);
    }
    if (!complaint)
        query_soon(cluster, true);
    cluster_wake(cluster);
}

/* Returns the verb. Plain SIGKILL would be taken for a cancel, with SIGTERM and a wait. */
static const char *begin_command(Action action, Buffer *arguments) {
    switch (action.order) {
    case ORDER_DEQUEUE:
        string_list_add(arguments, "--state=PENDING");
        return "scancel";
    case ORDER_KILL:
        return "kill";
    case ORDER_HOLD:
    case ORDER_RELEASE:
        string_list_add(arguments, action.order == ORDER_HOLD ? "uhold" : "release");
        return "scontrol";
    case ORDER_SIGNAL:
        if (action.signal == SIGKILL)
            string_list_add(arguments, "--batch");
        string_list_add(arguments, "--full");
        string_list_printf(arguments, "--signal=%d", action.signal);
        return "scancel";
    case ORDER_SIGNAL_MAIN:
        string_list_printf(arguments, "%d", action.signal);
        return "signal-main";
    default:
        return "scancel";
    }
}

static bool is_due(const SlurmJob *job, usec_t now) {
    return job->phase == JOB_SUBMITTED && job->order_at <= now;
}

static void start_order(Cluster *cluster, const SlurmJob *first, usec_t now) {
    _cleanup_buffer_ Buffer arguments = {0}, tickets = {0};
    Action action = next_action(first);
    const char *verb = begin_command(action, &arguments);
    size_t n = 0;
    bool all_run = true;
    LIST_FOREACH (job, &cluster->jobs, SlurmJob, link) {
        if (!is_due(job, now) || n == MOST_JOBS_IN_ORDER)
            continue;
        Action own = next_action(job);
        if (own.order != action.order || own.signal != action.signal)
            continue;
        job->ordered = true;
        all_run &= job->attempt->running;
        string_list_add(&arguments, job->id);
        buffer_printf(&tickets, TICKET_FORMAT "\n", job->ticket);
        n++;
    }
    if (arguments.failed || tickets.failed)
        out_of_memory();

    cluster->order = action.order;
    cluster->order_signal = action.signal;
    const Command command = {verb, string_list_of(&arguments), first, &tickets, on_ordered};
    if (action.order == ORDER_DEQUEUE && all_run)
        on_ordered(cluster, &(ChildResult){0});
    else
        command_start(cluster, &command, &cluster->orderer);
}

usec_t control_advance(Cluster *cluster, usec_t now) {
    const SlurmJob *first = NULL;
    Order most_urgent = ORDER_NONE;
    usec_t next = USEC_INFINITY;
    LIST_FOREACH (job, &cluster->jobs, SlurmJob, link) {
        if (job->phase == JOB_QUEUED && job->attempt->stop != STOP_NONE)
            job_end(job, &(Outcome){.reason = REASON_SIGNAL, .exit_code = -1}, NULL, NULL);
        if (job->phase != JOB_SUBMITTED)
            continue;

        Order order = next_action(job).order;
        if (order == ORDER_NONE)
            text_replace(&job->order_error, NULL);
        else if (!is_due(job, now))
            next = MIN(next, job->order_at);
        else if (order < most_urgent) {
            first = job;
            most_urgent = order;
        }
    }
    if (first && !cluster->orderer)
        start_order(cluster, first, now);
    return next;
}
