/* The library's internals. A client has one connection, and a list of the calls in progress.
 *
 * Internally every call is asynchronous, and stays on that list until it is freed. So when the
 * connection breaks, each call that has no answer yet is sent again through the next one. */
#pragma once

#include <systemd/sd-bus.h>

#include "base/clock.h"
#include "base/list.h"
#include "lib/cgsched.h"
#include "lib/cleanup.h"
#include "lib/scheduler.h"
#include "protocol/dict.h"

typedef enum CallFlags {
    CALL_TOKEN = 1 << 0,           /* carries an idempotency token, so it can be sent again */
    CALL_ONCE = 1 << 1,            /* a change that must not be sent again */
    CALL_WAITS = 1 << 2,           /* waits for a stopped daemon, and does not start it */
    CALL_IF_NEEDED = 1 << 3,       /* needs no daemon unless some task is unfinished */
    CALL_EACH_CONNECTION = 1 << 4, /* sent through each new connection, before the others */
    CALL_SLOW = 1 << 5, /* a healthy daemon may be slow to answer, as after a grace time */
    CALL_WAKES =
        1 << 6, /* its end makes the client's descriptor readable, as that of a wait does */
} CallFlags;

typedef struct Call {
    Link link;
    cgsched_client *client;
    const char *method;
    CallFlags flags;
    Dict request;
    usec_t deadline;   /* from the request's "timeout", which the daemon enforces */
    usec_t give_up_at; /* when the client fails the call if the daemon has not answered */

    sd_bus_slot *slot;   /* while an answer is due */
    bool sent;           /* through the present connection */
    bool awaits_restart; /* the daemon was stopped, and this call will not start one */
    unsigned failures;   /* connections that broke during the call, or could not be made */

    unsigned answers; /* with CALL_EACH_CONNECTION, it gets one from each daemon */
    bool done;
    int status;
    cgsched_record *reply;
    Error *error; /* set with a negative status, unless there was no memory */
} Call;

struct cgsched_client {
    char *folder; /* as given to cgsched_open(), like the flags */
    unsigned flags;
    Scheduler scheduler; /* found on first use */
    bool autostart;
    usec_t timeout; /* of each call that is not a wait; 0 for none */
    uint64_t driver;
    cgsched_notice_handler *notice;
    void *notice_userdata;
    Error error;

    Starter starter; /* starts a daemon; used only while there is no connection */
    sd_bus *bus;
    pid_t peer;
    bool accepted;     /* the daemon has completed this connection's handshake */
    unsigned refusals; /* connections in a row that the same daemon did not accept */
    bool stopping;     /* the daemon has answered with the error "Stopped" */
    usec_t connected_at, retry_at, backlog_retry_at;
    unsigned connections;
    Link calls;

    usec_t quiet_since;    /* the time of the last new call, answer or lost connection */
    usec_t stall_check_at; /* USEC_INFINITY without a notice handler */
    bool told_of_stall;
    bool checked_revision;

    sd_bus_message_handler_t on_message; /* sees everything that arrives */
    void *on_message_userdata;

    Link futures;           /* those whose handler has yet to be called */
    cgsched_stream *stream; /* or NULL */
    bool wake_caller;       /* keeps poll_fd readable even if the socket is not */
    int poll_fd, timer_fd;  /* made on demand */
};

/* client.c */
/* Another client of the same scheduler, for what needs a connection of its own. */
int client_clone(cgsched_client *client, cgsched_client **ret);
int client_locate(cgsched_client *client, Error *error);
void client_notify(const cgsched_client *client, const char *message);
/* Makes the client's descriptor readable exactly when there is something to do. */
void client_arm(cgsched_client *client);
/* Sleeps until there may be something to do, or `until` on the monotonic clock. */
void client_sleep(cgsched_client *client, usec_t until);

static inline int client_no_memory(cgsched_client *client) {
    return error_set_errno(&client->error, ENOMEM, "cannot go on");
}

/* connection.c */
/* Connects, sends, reads answers and expires calls, as far as that is possible without blocking. */
void connection_work(cgsched_client *client);
/* The same, and then client_arm(). */
void connection_advance(cgsched_client *client);
/* When connection_advance() is next due, if the socket stays silent. */
usec_t connection_due(const cgsched_client *client);
/* Whether no request is still on its way out. */
bool connection_is_flushed(const cgsched_client *client);
void connection_close(cgsched_client *client);

/* stall.c */
/* Counts the daemon's silence from now. Call it on any activity. */
void stall_reset(cgsched_client *client);
/* Tells the notice handler, once, of a daemon that does not answer. */
void stall_check(cgsched_client *client);
/* Fills in the error for a call that timed out without an answer. */
void stall_timeout_error(const cgsched_client *client, Error *error);

/* revision.c */
/* Before a client's first call, tells the notice handler if the daemon is older than the client. */
void revision_check(cgsched_client *client, const Call *first);
/* Fills in the error, and returns true, if the daemon refused a call because it is older. */
bool revision_explain(const cgsched_client *client, const sd_bus_error *failure, Error *error);

/* methods.c */
/* How a call of that D-Bus method is sent, and sent again. */
CallFlags method_flags(const char *method);

/* call.c */
/* Takes the request, which may be NULL. */
int call_new(cgsched_client *client, const char *method, CallFlags flags, Dict *request,
             Call **ret);
/* `deadline` is on the monotonic clock, or USEC_INFINITY. */
void call_set_deadline(Call *call, usec_t deadline);
void call_free(Call *call);
DEFINE_CLEANUP(Call *, call_free)
/* When the request's "timeout" ends, counted from now; or USEC_INFINITY. */
usec_t request_deadline(const Dict *request);
/* Sets its "timeout" to what is left until the deadline, if there is one. */
void request_set_deadline(Dict *request, usec_t deadline);
void call_send(Call *call);
/* `error` is NULL for success, and then `reply` is taken. */
void call_finish(Call *call, Dict *reply, const Error *error);
void call_await(Call *call);
/* Returns the status of a call that is done, and copies its error, if any, to `client`. */
int call_outcome(const Call *call, cgsched_client *client);
/* Makes a call, waits for it, and returns its outcome. `ret` may be NULL. */
int client_call(cgsched_client *client, const char *method, CallFlags flags, Dict *request,
                cgsched_record **ret);
/* The same from options. */
int client_call_with(cgsched_client *client, const char *method, CallFlags flags,
                     const cgsched_options *options, cgsched_record **ret);

/* submit.c */
/* Adds the caller's streams that the request does not replace, and for "inherit-fds" its other
 * descriptors. `attach` gets all of them too. */
int client_add_descriptors(cgsched_client *client, Dict *request, Dict *attach);

/* wait.c */
/* Makes the request for a wait, with "last" and filters replaced by the ids that they select now,
 * and "timeout" by what is left of it. Returns 1 if the ids were replaced. */
int wait_request(cgsched_client *client, const cgsched_options *selection, Dict *out);

/* stream.c */
/* Reads the replies that have come, and queues the requests that are due. Returns whether it queued
 * any. Accepts NULL. */
bool stream_advance(cgsched_stream *stream);

/* future.c */
/* Makes a future for `wait` on the client's connection. While it lives, `repeated` is sent to each
 * new daemon. Takes both requests. */
int future_new_with(cgsched_client *client, Dict *wait, const char *repeated_method, Dict *repeated,
                    cgsched_future **ret);
void futures_free_all(cgsched_client *client);
