/* One method call, from its message to its reply.
 *
 * A method's steps each return a negative errno with `error` set, CALL_DONE with `reply` filled in,
 * or CALL_PENDING once they have arranged for the next step. The reply to a change is held until
 * the change is on disk. */
#pragma once

#include "daemon/bus/peer.h"
#include "daemon/core/cancel.h"
#include "daemon/core/waiter.h"
#include "daemon/query/census.h"
#include "protocol/options.h"

enum {
    CALL_DONE,
    CALL_PENDING,
};

typedef struct Call Call;
typedef int CallStep(Call *call);

typedef enum MethodFlag {
    METHOD_CHANGES = 1 << 0, /* the reply waits until the change is on disk */
    METHOD_ADDS = 1 << 1,    /* adds tasks; refused if the calling task has ended */
    METHOD_ADMIN = 1 << 2,   /* for administrators only */
    METHOD_WAITS = 1 << 3,   /* waits for tasks; a halt ends it with an error */
    METHOD_IN_TASK = 1 << 4, /* only from inside a task */
    /* The reply counts the named tasks that were cleaned away, so that a client that waits for a
     * range does not take them for successes. It fails if all of them were. */
    METHOD_COUNTS_CLEANED = 1 << 5,
} MethodFlag;

typedef struct Method {
    const char *name;
    CallStep *run;
    unsigned flags;
    OptionSet options;
} Method;

struct Call {
    Server *server;
    Core *core;
    Peer *peer; /* NULL once the call is answered, or the client has gone */
    const Method *method;
    sd_bus_message *message;
    bool started;

    Caller caller; /* `attempt` is not valid after a wait; see call_attempt() */
    Dict request;  /* normalized */
    Dict reply;
    Error error;

    Waiter waiter;
    CallStep *next;
    CallStep *work; /* see call_on_thread() */
    int work_result;
    sd_bus_message *answer; /* a large reply, while it is being built */
    Timer timeout;
    unsigned lent; /* operations under way, whose callbacks each call call_take_back() */

    /* See selection.h. */
    Selector selector;
    Census census;
    CallStep *after_census;
    Hold hold;

    /* See call-quota.h. */
    Debit open, bytes, descriptors;
    uint64_t message_size, state_size;
    int overrun;

    Ids ids;     /* for the method to keep between its steps */
    Dict items;  /* likewise */
    void *state; /* likewise; see call_new_state() */
    void (*clear_state)(Call *call);
    bool checked_submitter; /* by warnings.c, once for all the steps of an apply */
    Ids added;              /* the tasks that it added; removed if they cannot be stored */
    VECTOR(int) fds;        /* in the reply; closed with the call */
    uint64_t n_put_off;     /* as in Unsettled, when the call began */
    bool awaits_settling;   /* its change has consequences that take several turns */
    uint64_t write;         /* the reply waits until store_synced() reaches this */
    Link peer_link, link;
};

/* NULL if the server has no method of this name. */
const Method *method_find(const Server *server, const char *name);
/* NULL unless the message is a well-formed call of one of the server's methods. */
const Method *method_called_by(const Server *server, sd_bus_message *message);

/* Runs the method's first step, at once or when the peer has been identified. `size` is that of the
 * message, or 0 if it is not known. */
void call_begin(Peer *peer, const Method *method, sd_bus_message *message, uint64_t size);
/* Starts the calls that arrived while the peer was being identified, or had a call suspended. */
void calls_start_waiting(Peer *peer);
/* Answers the peer's open calls with an error: all of them, or only those that wait for tasks. */
void calls_fail(Peer *peer, ErrorKind kind, const char *message, bool only_waits);
/* Frees the peer's open calls without a reply. */
void calls_drop(Peer *peer);
int message_reply_error(sd_bus_message *message, const Error *error);
/* Acts on what a step returned. The call may be freed. */
void call_proceed(Call *call, int r);
void call_free(Call *call);
/* Call when all changes are written. Asks for a sync, and queues the held replies behind it. */
void calls_await_sync(Server *server);
/* Runs the next step of each call that was woken, and sends the replies whose changes are synced.
 * `failure` says why the store could not be written, or is NULL. */
void calls_answer(Server *server, const Error *failure);

/* The live attempt that the call comes from; or NULL. A pool's worker speaks for its call. */
Attempt *call_attempt(const Call *call);
/* For a step that leaves work to be done elsewhere, which then calls call_resume() with 0 or an
 * error. The client's later calls wait meanwhile, so that they take effect in the order of sending.
 */
int call_suspend(Call *call, CallStep *next);
void call_resume(void *userdata, int r);
/* Suspends it while a thread runs `work`, which must touch nothing but the call. */
int call_on_thread(Call *call, CallStep *work, CallStep *next);
/* Gives the call `size` zeroed bytes as its `state`. `clear` frees what they point to. */
void *call_new_state(Call *call, size_t size, void (*clear)(Call *call));
/* Waits for what call->waiter describes, then runs the step `next`, which may wait again. */
int call_wait(Call *call, CallStep *next);
/* Takes one from `lent`. If the client has gone meanwhile, frees the call and returns false. */
bool call_take_back(Call *call);
void call_add_fd(Call *call, Dict *dict, int fd);

/* Whether an earlier request had the same idempotency token. If so, copies its recorded reply. */
bool call_is_repeat(Call *call);
void call_record_reply(Call *call);
