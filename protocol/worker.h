/* The frames between the daemon and a worker of the protocols "binary" and "task".
 *
 * Under "binary" a frame's body is the payload or the answer. Under "task" it is a dictionary
 * (dict.h), and a worker may outlive the daemon that started it, so keys are only ever added.
 *
 *     a call:     "payload"; "attempt"; the paths "stdout" and "stderr" of its logs, "result" of
 * its draft, and "inputs" of the list of its inputs if it has any; "spares" an answer:  "data", or
 * "in_file" if it wrote the draft; "error", a line for the record if it failed; "cpu", the
 * microseconds that it used; "printed" if it has made a log; "last" if the worker should take no
 * more calls
 *
 * A call may bring "prefetched", an array of further calls, each with its "id". The answer to one
 * then names the "next". The worker may begin that only if, after it has written this answer,
 * CLOCK_MONOTONIC is still below the call's "until". Otherwise it drops them all, and sends a frame
 * with "skipped" for the first. So once that time has passed, a daemon that finds no answer knows
 * that no further call will begin.
 *
 * To make or even rename two files would take as long as all the rest of a brief call. So if the
 * call names a folder of "spares", the worker prints to two files in that, which serve call after
 * call until one needs them as its logs. The worker renames a spare that is not empty as it
 * answers. The daemon links both if the call takes a while or the worker dies.
 *
 * A call that has a worker to itself is a command with $CGSCHED_PROTOCOL set to PROTOCOL_ONCE. It
 * has the payload as its stdin, and writes to $CGSCHED_RESULT. */
#pragma once

#include <stdint.h>

#include "protocol/limits.h"

#define PROTOCOL_ONCE "once"
#define SPARE_LOG_NAME(stream) ((stream) == 1 ? "stdout" : "stderr")

/* An answer up to this size lives in the store and in memory, and needs no sync of its own. */
#define MOST_EMBEDDED 4096
#define LONGEST_CALL_ERROR 900 /* bytes of a worker's error that go into the call's message */
#define MOST_TASK_FRAME (LIMIT_CALL_BYTES + 65536)

enum {
    FRAME_OK,
    FRAME_ERROR, /* only under "binary": the body is the error's text */
};

/* All little-endian. */
typedef struct FrameHeader {
    uint64_t call;
    uint32_t status, size;
} FrameHeader;
