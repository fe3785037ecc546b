/* What the daemon and cgsched-stamp agree on.
 *
 * cgsched-stamp compares a task's files with those of its last success. The daemon runs it as the
 * task's user, before the command and again after a success. It reads one dictionary on stdin and
 * writes one on stdout; docs/internals/stamps.md lists their keys. */
#pragma once

#define STAMP_PROGRAM "cgsched-stamp"

/* Values of the request's "op". */
#define STAMP_CHECK "check"
#define STAMP_RECORD "record"

/* The key of the real paths of the outputs that go through symbolic links: in a request, a reply
 * and the task's record. */
#define STAMP_REAL_WRITES "real_writes"
#define STAMP_REAL_WRITES_BYTES (8 << 10)

/* The variable through which a task can learn its position in a sweep. */
#define STAMP_INDEX_VARIABLE "CGSCHED_INDEX"
