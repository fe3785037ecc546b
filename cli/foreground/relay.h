/* A pseudo-terminal for a task, joined to the user's own.
 *
 * A task lives in another session, where the user's terminal cannot give it job control. So it gets
 * a terminal of its own, and the user's is made raw and carries bytes both ways.
 *
 * In a pipeline, or with a redirection, other commands may need the user's terminal. The task's own
 * then serves only /dev/tty, for prompts, and is joined to the user's only while it has that open.
 */
#pragma once

#include <poll.h>
#include <termios.h>

#include "base/buffer.h"
#include "base/clock.h"

#define RELAY_POLL_MS 100

typedef struct Relay {
    int master, slave;
    int user; /* the user's terminal */
    bool on_demand;
    bool tty_is_open;     /* when it was last looked at */
    usec_t next_check_at; /* monotonic: not before this */
    struct termios modes; /* of the user's terminal, as it was found */
    bool raw;
    bool hung_up;
    bool interactive; /* the task has shown that it reads keys itself */
    Buffer typed;     /* not yet taken by the task's terminal */
} Relay;

#define RELAY_NONE ((Relay){.master = -1, .slave = -1, .user = -1})

/* A key that is meant for `run` itself, as the task is not interactive. */
typedef enum RelayKey {
    RELAY_NO_KEY,
    RELAY_INTERRUPT,
    RELAY_SUSPEND,
} RelayKey;

/* Whether the task's streams should be its own terminal, in place of the user's. `shows_output`
 * says that its stdout would be the user's terminal. */
bool relay_is_wanted(bool shows_output);
/* -ENXIO if this process has no terminal. */
int relay_open(Relay *relay, bool on_demand);
/* Passes on the last output, and restores the user's terminal. */
void relay_close(Relay *relay);

/* Makes the user's terminal raw, if this is its foreground job, and passes on its size. */
void relay_take_terminal(Relay *relay);
void relay_give_terminal(Relay *relay);
void relay_resize(const Relay *relay);

/* Fills in what to poll, and acts on what the poll found. The first returns true if something can
 * change without an event, so that the poll should end after RELAY_GLANCE_MS. */
bool relay_prepare(Relay *relay, struct pollfd fds[static 2]);
RelayKey relay_pump(Relay *relay, const struct pollfd fds[static 2]);
