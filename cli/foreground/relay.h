/* A pseudo-terminal for the task of `cgsched run`, relayed to and from the user's terminal.
 *
 * A task lives in another session, where the user's terminal cannot give it job control. So it gets
 * a terminal of its own, and the user's is made raw and carries bytes both ways.
 *
 * In a pipeline, or with a redirection, other commands may need the user's terminal. The relay is
 * then "on demand": the task's terminal serves only as its /dev/tty, for prompts, and is relayed
 * only while the task has that open. */
#pragma once

#include <poll.h>
#include <termios.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "lib/cgsched.h"

#define RELAY_POLL_MS 100

typedef struct Relay {
    int master, slave;
    int user; /* the user's terminal */
    bool on_demand;
    bool tty_is_open;     /* whether the task had /dev/tty open at the last check */
    usec_t next_check_at; /* on the monotonic clock */
    struct termios modes; /* of the user's terminal, as it was found */
    bool raw;
    bool hung_up;
    bool interactive; /* the task has shown that it reads keys itself */
    Buffer typed;     /* input that the task's terminal has not yet accepted */
} Relay;

#define RELAY_NONE ((Relay){.master = -1, .slave = -1, .user = -1})

/* Ctrl-C or Ctrl-Z, which `run` handles itself unless the task is interactive. */
typedef enum RelayKey {
    RELAY_NO_KEY,
    RELAY_INTERRUPT,
    RELAY_SUSPEND,
} RelayKey;

/* Whether the task's stdin and stdout should be a terminal of its own, in place of the user's.
 * `shows_output` says that its stdout would be the user's terminal. */
bool relay_is_wanted(bool shows_output);
/* -ENXIO if this process has no terminal. */
int relay_open(Relay *relay, bool on_demand);
/* Gives a command the new terminal as its stdin, and for each output that is a terminal. */
void relay_add_streams(const Relay *relay, cgsched_options *request);
/* Passes on the last output, and restores the user's terminal. */
void relay_close(Relay *relay);

/* Makes the user's terminal raw, if this is its foreground job, and passes on its size. */
void relay_take_terminal(Relay *relay);
void relay_give_terminal(Relay *relay);
void relay_resize(const Relay *relay);

/* Call these before and after each poll(). relay_prepare() returns true if something can change
 * without an event, in which case the poll should time out after RELAY_POLL_MS. */
bool relay_prepare(Relay *relay, struct pollfd fds[static 2]);
RelayKey relay_pump(Relay *relay, const struct pollfd fds[static 2]);
