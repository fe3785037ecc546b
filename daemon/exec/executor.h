/* An executor runs attempts of one kind: on this machine (local/), on Slurm (slurm/), in an
 * actor's worker (calls.c), or as a copy of a file (put.c).
 *
 * The runner (runner.h) does what is common to all: it checks inputs, builds the command, and
 * seals the result, which means making it durable under its final name. An executor owns an
 * attempt from start() or adopt() until it reports the end, and keeps its own state in
 * attempt->executor_data until release(). It may report from inside any operation. */
#pragma once

#include "daemon/loop/child.h"
#include "daemon/model/model.h"
#include "protocol/inheritance.h"

typedef struct Executor Executor;
typedef struct Runner Runner;

#define START_HELD 3

/* A command, ready to run. Everything in it lasts only for the call to start(). */
typedef struct StartRequest {
    const Spec *spec;     /* for the options that need no preparation, such as `umask` */
    Buffer argv, environ; /* lists; the program is looked up in this PATH, from this folder */
    const char *cwd;
    const Credentials *credentials; /* NULL if it runs as the daemon's user */
    const Inheritance *inheritance; /* the submitter's limits and priorities; NULL if not known */

    /* For each of stdin, stdout and stderr: a descriptor; or else a path to open as the user, from
     * `cwd`; or else /dev/null. An output is created, with any missing folder above it, and
     * emptied, unless the spec has `append`. Equal paths share one open file. The file of stderr is
     * opened for appending. The spec's `stdin_data`, if set, is the whole of stdin. */
    int fds[3];
    const char *paths[3];
    bool paths_are_logs[3]; /* one of our logs: mode 0600 whatever the umask */
    /* For a log: the path of an earlier attempt's log, which is reused if it is empty; or NULL. */
    const char *spares[3];
    bool terminal;         /* the first of `fds` that is a terminal becomes the controlling one */
    const Dict *extra_fds; /* as in Batch; or NULL */

    int held[START_HELD];    /* descriptors to keep open while it runs, across restarts; or -1 */
    const char *result_path; /* $CGSCHED_RESULT */
    const char *script_path; /* where the spec's `script` must be written first; or NULL */
} StartRequest;

/* What an executor knows of an attempt that has not ended. */
typedef struct Inspection {
    Usage usage;
    Dict detail; /* keys for the task's record, such as "pid", "cgroup", "memory" and "message" */
} Inspection;

/* Those marked optional may be NULL. */
typedef struct ExecutorOps {
    /* Optional. Refuses, at submit or `set`, options that it cannot honour. */
    int (*check)(Executor *executor, const Spec *spec, Error *error);
    /* Optional. Fills in attempt->handle, which is stored before start() is called. */
    void (*prepare)(Executor *executor, Attempt *attempt);
    void (*start)(Executor *executor, Attempt *attempt, const StartRequest *start_request);
    /* Finds an attempt that an earlier daemon stored. Sooner or later it is reported as running,
     * ended or unstarted. */
    void (*adopt)(Executor *executor, Attempt *attempt);
    /* Optional. adopt() has been called for every stored attempt, so whatever else the executor
     * finds belongs to no task. */
    void (*adopted_all)(Executor *executor);
    /* Carries out any of EFFECT_LIMIT, _FREEZE, _SIGNAL, _TERMINATE and _KILL, in that order;
     * and for a prefetched start, _PROCEED or _RECALL. */
    void (*control)(Executor *executor, Attempt *attempt, unsigned effects);
    /* The end is stored, so every trace can go. attempt->task is NULL. Also called for an attempt
     * that ended before start(). */
    void (*release)(Executor *executor, Attempt *attempt);
    /* Optional. Starts a further command in an attempt that runs. Of the request, it reads what
     * has no member in StartRequest. Returns the socket on which the command's end is reported. */
    int (*exec)(Executor *executor, Attempt *attempt, const StartRequest *start_request,
                const Dict *request, Error *error);
    /* With exec(). Numbers a step of the attempt. Returns a descriptor of the empty file that the
     * attempt's steps share, to lock its bytes. */
    int (*begin_step)(Executor *executor, Attempt *attempt, uint64_t *ret_number, Error *error);
    /* Optional. Without `measure` it fills in only what it knows without a system call. */
    void (*inspect)(Executor *executor, const Attempt *attempt, bool measure, Inspection *ret);
    /* Optional. No more operations follow in this turn of the loop. */
    void (*flush)(Executor *executor);
    /* The local executor's alone. As child_start(), for a program that a shared scheduler runs for
     * a user and that is not a task. */
    int (*start_helper)(Executor *executor, uid_t uid, ChildRequest request,
                        void (*done)(void *userdata, const ChildResult *result), void *userdata,
                        Child **ret);
    /* Leaves its attempts running. */
    void (*free)(Executor *executor);
} ExecutorOps;

struct Executor {
    const ExecutorOps *ops;
    Runner *runner;
};

/* For an executor without state of its own. */
Executor *executor_new(Runner *runner, const ExecutorOps *ops);
void executor_free(Executor *executor);

/* Appends the message for a task whose leftover processes, with these names, were killed. */
void executor_explain_killed(StringList names, Buffer *message);

/* Whether the runner is checking the inputs of an attempt with this spec, so that its start() may
 * follow soon. It looks at every attempt. */
bool runner_is_staging(const Runner *runner, const Spec *spec);

/* Executors report to the runner with the functions below, which execution*.c define. */

/* The attempt runs, since `started`, which may be NULL if that is not known. After adopt(),
 * `held` hands over copies of StartRequest.held; otherwise it is NULL. */
void runner_report_running(Runner *runner, Attempt *attempt, const Instant *started,
                           const int held[START_HELD]);
/* A sample found that it holds this much memory now, without page cache. */
void runner_report_measured(Runner *runner, Attempt *attempt, uint64_t needed_memory);
/* The main process has exited, but others linger. The attempt can no longer time out or be
 * paused. */
void runner_report_exited(Runner *runner, Attempt *attempt);
/* No process of the attempt is left. An exit is REASON_EXIT whatever its code, and a kill that
 * the core asked for is REASON_SIGNAL: the core knows why. REASON_START has exit code 126 or 127
 * if the program could not run. */
void runner_report_ended(Runner *runner, Attempt *attempt, const Ending *ending);
/* The attempt certainly never began. The executor has dropped its state; start() or release()
 * follows. */
void runner_report_unstarted(Runner *runner, Attempt *attempt);
/* attempt->handle has changed, and is written at the end of this turn of the loop. */
void runner_report_handle(Runner *runner, Attempt *attempt);
