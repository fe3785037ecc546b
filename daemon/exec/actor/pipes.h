/* The daemon's ends of the stdin and stdout of an actor's worker: writes each call, and reads
 * its answer. */
#pragma once

#include "daemon/exec/actor/protocol.h"
#include "daemon/loop/loop.h"

/* How many descriptors the keeper holds for a worker, so that the next daemon can carry on. */
#define PIPES_HELD 3

typedef struct Pipes Pipes;

typedef struct PipesConfig {
    Loop *loop;
    Core *core; /* is told if the worker breaks the protocol */
    Attempt *worker;
    /* The worker's call, from when its start is stored until it is answered; else NULL. */
    Attempt *(*due_call)(const Attempt *worker);
    /* Under PROTOCOL_TASK: adds the paths of the call's files to its frame. */
    void (*describe_files)(const Attempt *call, Dict *frame);
    /* Ends the call. It may take the answer's bytes. */
    void (*on_answer)(Attempt *call, Answer *answer);
    /* Takes back a call that has certainly not begun. */
    void (*give_back)(Attempt *call);
    /* Makes a prefetched call the worker's call. */
    void (*promote)(Attempt *call);
} PipesConfig;

/* Makes the pipes for a new worker. `stdio` gets the worker's stdin and stdout, and `held` the
 * descriptors for the keeper. Call pipes_close_unused() once both have been passed on. */
int pipes_open(const PipesConfig *config, int stdio[2], int held[PIPES_HELD], Pipes **ret);
void pipes_close_unused(const int stdio[2], const int held[PIPES_HELD]);

/* Takes over the descriptors that the keeper held. It closes them if it fails. */
int pipes_adopt(const PipesConfig *config, const int held[PIPES_HELD], Pipes **ret);
/* Whether the last daemon died inside a read or a write, so that bytes may have been lost. */
bool pipes_were_interrupted(const Pipes *pipes);

/* The functions below accept NULL. */

void pipes_free(Pipes *pipes);
/* Whether the worker has been sent any of this call, perhaps by an earlier daemon. */
bool pipes_have_sent(const Pipes *pipes, const Attempt *call);
/* Sends the worker its call, if it has a new one. Fails if the input does not suit the protocol. */
int pipes_serve(Pipes *pipes, Error *error);
/* For a worker that has ended: reads its last answer. Returns a call that the worker never began to
 * read, and that can go to another; or NULL. */
Attempt *pipes_drain(Pipes *pipes);
