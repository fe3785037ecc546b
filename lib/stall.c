/* Detects a daemon that does not answer, and words the notice.
 *
 * A wait is silent for as long as its tasks run, and a ping would wake an idle daemon. So the
 * client checks from outside: whether its request was read, and the state of the daemon's
 * process. */
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "base/process.h"
#include "lib/client.h"

/* A healthy daemon has read any request, and answered most, within this time. */
#define LONGEST_SILENCE (4 * USEC_PER_SEC)
/* The interval between checks grows from the first to the second as a wait goes on. */
#define SHORTEST_INTERVAL (2 * USEC_PER_SEC)
#define LONGEST_INTERVAL (60 * USEC_PER_SEC)

static void schedule_check(cgsched_client *client, usec_t now) {
    usec_t interval =
        MIN(MAX((now - client->quiet_since) / 2, SHORTEST_INTERVAL), LONGEST_INTERVAL);
    client->stall_check_at = client->notice ? now + interval : USEC_INFINITY;
}

void stall_reset(cgsched_client *client) {
    client->quiet_since = clock_now(CLOCK_MONOTONIC);
    client->told_of_stall = false;
    schedule_check(client, client->quiet_since);
}

static bool daemon_is_suspended(const cgsched_client *client) {
    ProcessStat stat;
    return client->bus && process_read_stat(client->peer, &stat) >= 0 && stat.is_stopped;
}

static bool requests_were_read(const cgsched_client *client) {
    int unread = 0;
    return connection_is_flushed(client) &&
           (ioctl(sd_bus_get_fd(client->bus), SIOCOUTQ, &unread) < 0 || unread == 0);
}

static bool is_stalled(const cgsched_client *client, usec_t now) {
    bool pending = false, quick = false;
    LIST_FOREACH (call, &client->calls, Call, link)
        if (!call->done && !call->awaits_restart) {
            pending = true;
            quick |= !(call->flags & (CALL_WAITS | CALL_SLOW));
        }
    bool overdue = now - client->quiet_since >= LONGEST_SILENCE;
    return pending &&
           (daemon_is_suspended(client) || (overdue && (quick || !requests_were_read(client))));
}

/* The first line ends in `outcome`, and the second gives the cause as far as it can be seen. */
static void describe(const cgsched_client *client, const char *outcome, Error *error) {
    const Location *location = &client->scheduler.location;
    if (daemon_is_suspended(client))
        error_format(error, ERROR_TIMEOUT, 0,
                     "the scheduler does not answer; %s\n"
                     "its daemon is suspended; to continue it: kill -CONT %d",
                     outcome, (int)client->peer);
    else if (client->starter.pid > 0)
        error_format(error, ERROR_TIMEOUT, 0,
                     "the scheduler does not answer; %s\n"
                     "its daemon is still starting, or another process holds %s/lock",
                     outcome, location->runtime);
    else
        error_format(error, ERROR_TIMEOUT, 0,
                     "the scheduler does not answer; %s\nits daemon, at %s, is busy or stuck",
                     outcome, location->socket);
}

void stall_check(cgsched_client *client) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    if (now < client->stall_check_at)
        return;
    schedule_check(client, now);

    bool stalled = is_stalled(client, now);
    if (!TAKE(client->told_of_stall, stalled) && stalled) {
        Error notice;
        describe(client, "still waiting", &notice);
        client_notify(client, notice.message);
    }
}

void stall_timeout_error(const cgsched_client *client, Error *error) {
    describe(client, "timed out", error);
}
