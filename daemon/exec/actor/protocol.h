/* What a worker reads and writes under each protocol. No I/O. */
#pragma once

#include "daemon/core/actor.h"
#include "protocol/worker.h"

/* The most that one answer takes on the pipe. */
#define PROTOCOL_MOST_BYTES ((size_t)LIMIT_CALL_BYTES + 64)

typedef struct Answer {
    bool failed;
    Buffer bytes; /* the result */
    Buffer error; /* the text, if it failed */

    /* Only under PROTOCOL_TASK; see protocol/worker.h. */
    bool in_file, printed, is_last, is_skipped;
    TaskId next;
    usec_t cpu;
} Answer;

void answer_clear(Answer *answer);

/* For an input that actor_check_input() has passed. Under PROTOCOL_TASK it is the whole
 * dictionary. */
void protocol_encode(Protocol protocol, TaskId call, const char *input, size_t size, Buffer *out);

/* Decodes all that a worker has written since a call began, of which the first `seen` bytes were
 * passed before. Returns 1 with an answer, 0 if more must come, or an error that says what the
 * worker did wrong. */
int protocol_decode(Protocol protocol, TaskId call, const char *data, size_t size, size_t seen,
                    Answer *ret, Error *error);

/* The size of the frame that the data begins with, if all of that is there; else 0. */
size_t protocol_frame_size(const char *data, size_t size, TaskId *ret_call);

/* Sets an error that says what the worker did, and shows the beginning of its output. */
int protocol_blame(const char *fault, const char *data, size_t size, Error *error);
