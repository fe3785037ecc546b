/* libcgsched: start, watch and steer cgsched's tasks from C, from outside a task or inside one.
 *
 *     cgsched_client *client;
 *     cgsched_result *result;
 *     uint64_t id;
 *
 *     cgsched_open(NULL, 0, &client);
 *     cgsched_options *options = cgsched_options_new();
 *     cgsched_options_set(options, "argv", "date > $CGSCHED_RESULT");
 *     cgsched_options_set_flag(options, "shell", true);
 *     cgsched_options_set(options, "mem", "64M");
 *     if (cgsched_submit_one(client, options, &id) < 0 || cgsched_fetch(client, id, &result) < 0)
 *         fprintf(stderr, "%s\n", cgsched_error_message(client));
 *
 * Requests are options and replies are records. Their keys are those of the D-Bus interface
 * (docs/reference/dbus.md), so the scheduler can gain one without a change here.
 *
 * A function that returns int gives 0 or more on success and a negative errno on failure. Outputs
 * are named `ret`, are set only on success, and are the caller's to free unless they are const.
 * Whatever frees takes NULL. The library never exits, prints or starts a thread. A client and what
 * was made from it belong to one thread at a time, and do not carry over a fork().
 *
 * Calls ride through a crash or restart of the daemon: they are sent again, and take effect once.
 */
#ifndef CGSCHED_H
#define CGSCHED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cgsched_client cgsched_client;
typedef struct cgsched_options cgsched_options;
typedef struct cgsched_record cgsched_record;
typedef struct cgsched_result cgsched_result;
typedef struct cgsched_future cgsched_future;
typedef struct cgsched_events cgsched_events;
typedef struct cgsched_stream cgsched_stream;
typedef struct cgsched_worker cgsched_worker;

/* Task ids from `first` to `last`, both included. */
typedef struct cgsched_range {
    uint64_t first, last;
} cgsched_range;

const char *cgsched_version(void);

/* ---- Clients ---- */

enum {
    CGSCHED_PRIVATE = 1 << 0, /* $CGSCHED_DIR, or else the user's own scheduler */
    CGSCHED_SHARED = 1 << 1,  /* the machine's service */
};

/* Makes a client of the scheduler in `folder`, or of the one that `flags` choose. With NULL and 0
 * it is the first of: $CGSCHED_DIR, the calling task's scheduler, the shared service if there is
 * one, the user's own. The first call connects, and starts a private daemon if none runs. */
int cgsched_open(const char *folder, unsigned flags, cgsched_client **ret);
/* Free the client's futures, events and stream first. */
void cgsched_close(cgsched_client *client);

/* The last failure of a call on the client, its futures or its events: a D-Bus error name such as
 * "org.cgsched.Error.NoSuchTask", and a message for a person, which may quote any bytes. Each name
 * has an errno of its own; -ENOTCONN says that the scheduler cannot be reached. */
const char *cgsched_error_name(const cgsched_client *client);
const char *cgsched_error_message(const cgsched_client *client);

/* With `false`, a call that finds no daemon fails with -ENOTCONN instead of starting one. */
void cgsched_set_autostart(cgsched_client *client, bool autostart);

/* Fails each later call with -ETIMEDOUT if it has no answer within that time; 0, the default, is no
 * limit. A change that timed out may still take effect. Waits, fetches and futures are limited by
 * their option "timeout" instead. */
void cgsched_set_timeout(cgsched_client *client, unsigned timeout_ms);

/* Receives notices: things that a person may want to know but that are no failure, such as that the
 * daemon does not answer, or that a call is waiting for it to restart. The handler must not use the
 * client. While one is set, the descriptor of a future also becomes readable now and then, so that
 * the library can check on the daemon. */
typedef void cgsched_notice_handler(const char *message, void *userdata);
void cgsched_set_notice_handler(cgsched_client *client, cgsched_notice_handler *handler,
                                void *userdata);

/* ---- Options ----
 *
 * Each value is checked as it is set. The first failure is remembered, and fails any call that is
 * given the options, so it is enough to check that call. Setting a list or ids adds to them;
 * setting anything else replaces it. */

/* Returns NULL if there is no memory. */
cgsched_options *cgsched_options_new(void);
/* A step for cgsched_apply(); `op` is "submit", "cancel", "set" or "expect". Its ids may name the
 * "label" of an earlier step. */
cgsched_options *cgsched_options_new_step(const char *op);
cgsched_options *cgsched_options_copy(const cgsched_options *options);
void cgsched_options_free(cgsched_options *options);
/* The message of the first failure, or NULL. */
const char *cgsched_options_error(const cgsched_options *options);

/* Takes text as the command line does: "4G", "1h30m", "0.5", "3,7-9". */
int cgsched_options_set(cgsched_options *options, const char *key, const char *text);
int cgsched_options_set_flag(cgsched_options *options, const char *key, bool value);
/* Sizes are bytes and times are seconds. */
int cgsched_options_set_int(cgsched_options *options, const char *key, int64_t value);
int cgsched_options_set_double(cgsched_options *options, const char *key, double value);
int cgsched_options_set_bytes(cgsched_options *options, const char *key, const void *data,
                              size_t size);
/* `strings` ends in NULL. */
int cgsched_options_set_strings(cgsched_options *options, const char *key, char *const *strings);
int cgsched_options_set_ids(cgsched_options *options, const char *key, const cgsched_range *ranges,
                            size_t n);
/* The descriptor stays the caller's, and must be open when the options are used. */
int cgsched_options_set_fd(cgsched_options *options, const char *key, int fd);
/* Copies `value` into "changes", or adds it to "steps". */
int cgsched_options_set_options(cgsched_options *options, const char *key,
                                const cgsched_options *value);
bool cgsched_options_has(const cgsched_options *options, const char *key);
void cgsched_options_unset(cgsched_options *options, const char *key);

/* ---- Records ----
 *
 * What a getter returns lives as long as the reply that holds it. For a NULL record, an absent key
 * or a key of another type, it returns the fallback, NULL or 0. */

typedef enum cgsched_type {
    CGSCHED_ABSENT,
    CGSCHED_FLAG,
    CGSCHED_INT,
    CGSCHED_DOUBLE,
    CGSCHED_STRING,
    CGSCHED_STRINGS,
    CGSCHED_IDS,
    CGSCHED_FD,
    CGSCHED_RECORD,
    CGSCHED_RECORDS,
} cgsched_type;

void cgsched_record_free(cgsched_record *record);

/* The key at `index`, from 0; NULL past the last. */
const char *cgsched_record_key(const cgsched_record *record, size_t index);
cgsched_type cgsched_record_type(const cgsched_record *record, const char *key);

bool cgsched_record_flag(const cgsched_record *record, const char *key);
int64_t cgsched_record_int(const cgsched_record *record, const char *key, int64_t fallback);
/* Also reads an integer. */
double cgsched_record_double(const cgsched_record *record, const char *key, double fallback);
const char *cgsched_record_string(const cgsched_record *record, const char *key);
const void *cgsched_record_bytes(const cgsched_record *record, const char *key, size_t *ret_size);
/* Whether a string is text for a person, and not exact bytes such as a path. */
bool cgsched_record_is_text(const cgsched_record *record, const char *key);
/* The array ends in NULL. For an absent key it is empty, not NULL. */
const char *const *cgsched_record_strings(const cgsched_record *record, const char *key);
const cgsched_range *cgsched_record_ids(const cgsched_record *record, const char *key,
                                        size_t *ret_n);
/* The reply owns the descriptor; -1 if there is none. */
int cgsched_record_fd(const cgsched_record *record, const char *key);
const cgsched_record *cgsched_record_child(const cgsched_record *record, const char *key);
/* How many records, strings or ids the key holds. */
uint64_t cgsched_record_count(const cgsched_record *record, const char *key);
/* One of an array of records; NULL past the last. */
const cgsched_record *cgsched_record_at(const cgsched_record *record, const char *key,
                                        size_t index);

/* ---- Operations ----
 *
 * Most have this form, and are the D-Bus method of the same name. `options` is NULL for none, and
 * `ret` is NULL to drop the reply. A selection is options such as "ids", "group" and "state", or
 * "since" and "until" in Unix seconds. */
typedef int cgsched_operation(cgsched_client *client, const cgsched_options *options,
                              cgsched_record **ret);

/* Starting work. A command gets the caller's "environ", "cwd" and "umask" unless they are set. */
cgsched_operation cgsched_submit;
cgsched_operation cgsched_apply;
cgsched_operation cgsched_put;
/* Like cgsched_submit(), but gives only the first new id. */
int cgsched_submit_one(cgsched_client *client, const cgsched_options *options, uint64_t *ret_id);
/* Submits one task in the foreground, on the options' "stdin", "stdout" and "stderr" or else the
 * caller's. The future ends when the task does. Keep those descriptors open until it is freed. */
int cgsched_run(cgsched_client *client, const cgsched_options *options, uint64_t *ret_id,
                cgsched_future **ret_future);

/* Starts "argv" inside the caller's own running task "id", with that task's limits and GPUs, on the
 * options' "stdin", "stdout" and "stderr" or else the caller's. The descriptor becomes readable
 * when the command has ended. Closing it sooner sends the command SIGHUP, or kills a "step". */
int cgsched_exec(cgsched_client *client, const cgsched_options *options, int *ret_fd);
/* Sends a signal to the command's process group. */
int cgsched_exec_signal(int fd, int number);
/* Waits for the command, once, and gives its status as wait() does. It returns 1 if the command
 * could not start, or was killed with its task; cgsched_error_message() then says which. */
int cgsched_exec_wait(cgsched_client *client, int fd, int *ret_status);
/* Gives the next "step" number of the task "id", and an "fd" whose bytes its steps can lock. */
cgsched_operation cgsched_begin_step;

/* Makes the calling process a driver: what this client submits from now on is cancelled when the
 * process ends, or at cgsched_driver_end(). Clients in other processes join the driver if
 * $CGSCHED_DRIVER has the number that `ret_driver`, which may be NULL, gets. */
int cgsched_driver_begin(cgsched_client *client, uint64_t *ret_driver);
int cgsched_driver_end(cgsched_client *client, cgsched_record **ret);

/* Reading. cgsched_list() and cgsched_graph() give one page. */
cgsched_operation cgsched_list;
cgsched_operation cgsched_select;
cgsched_operation cgsched_count;
cgsched_operation cgsched_overview;
cgsched_operation cgsched_graph;
cgsched_operation cgsched_open_log;
cgsched_operation cgsched_usage;
int cgsched_resources(cgsched_client *client, cgsched_record **ret);
int cgsched_info(cgsched_client *client, cgsched_record **ret);
/* One task's record. */
int cgsched_get(cgsched_client *client, uint64_t id, cgsched_record **ret);

/* These call the handler for each task of every page. The record is valid only during that call. A
 * handler that returns other than 0 ends the walk, which returns that value. */
typedef int cgsched_task_handler(const cgsched_record *task, void *userdata);
int cgsched_list_each(cgsched_client *client, const cgsched_options *selection,
                      cgsched_task_handler *handler, void *userdata);
int cgsched_graph_each(cgsched_client *client, const cgsched_options *selection,
                       cgsched_task_handler *handler, void *userdata);

/* Waits for the tasks that are selected now. If the caller is a task, it gives its CPUs back while
 * it waits. */
cgsched_operation cgsched_wait;

/* Changing tasks that exist. */
cgsched_operation cgsched_cancel;
cgsched_operation cgsched_pause;
cgsched_operation cgsched_resume;
cgsched_operation cgsched_retry;
cgsched_operation cgsched_set;
cgsched_operation cgsched_signal;
cgsched_operation cgsched_clean;
cgsched_operation cgsched_evict;
cgsched_operation cgsched_keep;

/* The scheduler as a whole. Stopping and halting return once the daemon's process is gone. Like
 * cancelling, they give an empty reply if no daemon runs and no task is unfinished. */
cgsched_operation cgsched_configure;
cgsched_operation cgsched_halt;
int cgsched_stop(cgsched_client *client, cgsched_record **ret);
int cgsched_drain(cgsched_client *client);
int cgsched_undrain(cgsched_client *client);
/* The same for one "gpu" or "queue", or for everything. A drain may have a "reason". */
cgsched_operation cgsched_drain_with;
cgsched_operation cgsched_undrain_with;
/* Books a window from "begin" to "until", or gives up the booking "id". */
cgsched_operation cgsched_reserve;
cgsched_operation cgsched_unreserve;
/* The rules in force: each queue's, and each user's and group's fair share and caps. */
int cgsched_queues(cgsched_client *client, cgsched_record **ret);
int cgsched_shares(cgsched_client *client, cgsched_record **ret);
/* Has the daemon read its settings again. If they are bad it fails, and the old ones stay. */
int cgsched_reload(cgsched_client *client, cgsched_record **ret);
/* Runs `cgschedd --check`, which writes to fd and stderr, and returns its exit code. */
int cgsched_check_settings(cgsched_client *client, int fd);
/* Writes the checks of `cgschedd --doctor` to fd, and returns its exit code. */
int cgsched_doctor(cgsched_client *client, bool json, int fd);

/* ---- Results ---- */

/* Waits for the task, and gives its result. Fails with -ECHILD if it failed, -ECANCELED if it was
 * cancelled, and -ENODATA if its result is gone for good. The handle stays readable even if the
 * result is evicted later. */
int cgsched_fetch(cgsched_client *client, uint64_t id, cgsched_result **ret);
/* Waits for the selected tasks, and calls the handler with each result in order, up to the first
 * failure. The handler must free the result. */
typedef int cgsched_result_handler(cgsched_result *result, void *userdata);
int cgsched_fetch_each(cgsched_client *client, const cgsched_options *selection,
                       cgsched_result_handler *handler, void *userdata);
void cgsched_result_free(cgsched_result *result);

uint64_t cgsched_result_id(const cgsched_result *result);
uint64_t cgsched_result_size(const cgsched_result *result);
const char *cgsched_result_checksum(const cgsched_result *result);
/* The bytes, mapped and read-only, until the handle is freed. */
int cgsched_result_map(cgsched_result *result, const void **ret);
/* A descriptor to read, which the handle owns. */
int cgsched_result_fd(cgsched_result *result);

/* ---- Futures ----
 *
 * A future is a wait that does not block the caller. It also works for a task that has already
 * ended. If the caller is a task, it keeps its CPUs unless the selection sets "passive" to
 * false. */

/* Makes a future with its own connection, and so its own descriptor. */
int cgsched_future_new(cgsched_client *client, const cgsched_options *selection,
                       cgsched_future **ret);
/* Makes a future on the client's connection. Once it has ended, cgsched_process() calls the
 * handler, one time. With a NULL `ret`, the future is freed after that. */
typedef void cgsched_future_handler(cgsched_future *future, void *userdata);
int cgsched_future_call(cgsched_client *client, const cgsched_options *selection,
                        cgsched_future_handler *handler, void *userdata, cgsched_future **ret);
/* The same for any D-Bus method, whose reply is then that of the future. It never blocks, and adds
 * only an idempotency token to the options. This is meant for bindings to other languages. */
int cgsched_begin(cgsched_client *client, const char *method, const cgsched_options *options,
                  cgsched_future_handler *handler, void *userdata, cgsched_future **ret);
void cgsched_future_free(cgsched_future *future);

/* Readable when cgsched_future_check() should be called: when the wait ends, and when the daemon
 * restarts. */
int cgsched_future_fd(cgsched_future *future);
/* Returns 0 if the wait is not over; 1 with the reply of cgsched_wait() in `ret`, which may be
 * NULL; or the wait's error. */
int cgsched_future_check(cgsched_future *future, const cgsched_record **ret);
/* The same, but blocks rather than return 0. */
int cgsched_future_wait(cgsched_future *future, const cgsched_record **ret);

/* For an event loop: call cgsched_process() whenever this descriptor is readable. It runs the
 * handlers that are due and returns their number. */
int cgsched_fd(cgsched_client *client);
int cgsched_process(cgsched_client *client);

/* ---- Streams ----
 *
 * A stream submits many small tasks, such as calls, and gives their ends and results as they come.
 * Nothing here blocks: cgsched_process() does the work. Tasks that are submitted while a request is
 * on its way go together in the next one, in order. */

/* How one task of a stream ended. */
typedef struct cgsched_end {
    int64_t ticket;
    uint64_t id;    /* 0 if it was refused */
    uint64_t cause; /* the task whose end ended it; or 0 */
    /* Its result, or what a call gave with its error. `data` is NULL if that is too large to come
     * along: fetch it, in the second case with the option "errors". */
    const void *data;
    uint64_t size;
    const char *error, *message; /* as for cgsched_error_name(); both NULL if it is done */
    const char *reason;          /* as in its record, if it is not done and was not refused */
} cgsched_end;

/* A client can have one stream; -EBUSY otherwise. `driver` may be 0. A driver's tasks do not wait
 * for a sync to get their ids, as a power cut would end the driver, and so cancel them. */
int cgsched_stream_new(cgsched_client *client, uint64_t driver, cgsched_stream **ret);
/* What has been sent goes on. */
void cgsched_stream_free(cgsched_stream *stream);
/* Returns a ticket, counted from 1. `options` are those of a submit, and take nothing from the
 * calling process. `payload` may be NULL. Each of `inputs` is a task's id, or minus a ticket
 * whose end has not been taken. */
int64_t cgsched_stream_submit(cgsched_stream *stream, const cgsched_options *options,
                              const void *payload, size_t size, const int64_t *inputs,
                              size_t n_inputs);
/* The task's id; 0 until the scheduler has answered, and once its end has been taken. */
uint64_t cgsched_stream_id(cgsched_stream *stream, int64_t ticket);
/* Takes one end, which lasts until the next is taken; or NULL. Call it until then after each
 * cgsched_process(). Later releases may add members to cgsched_end. */
const cgsched_end *cgsched_stream_next(cgsched_stream *stream);

/* ---- Inside a task ---- */

/* 1 once the task has been asked to stop, else 0. */
int cgsched_cancelled(cgsched_client *client);
/* Makes a future that ends once the task has been asked to stop. */
int cgsched_cancel_token(cgsched_client *client, cgsched_future **ret);
/* Gives back or takes CPUs, and returns once the task holds that many. */
int cgsched_resize(cgsched_client *client, double cpus);

/* ---- Events ---- */

int cgsched_events_new(cgsched_client *client, cgsched_events **ret);
void cgsched_events_free(cgsched_events *events);
/* Readable when cgsched_events_next() should be called. */
int cgsched_events_fd(cgsched_events *events);
/* Waits up to `timeout_ms` (-1 for ever) and returns 1 with an event, or 0. An event has "signal",
 * "sequence", "detail" and "ids", as the D-Bus signals do. The signal "Reconnected" says that some
 * may have been missed. */
int cgsched_events_next(cgsched_events *events, int timeout_ms, cgsched_record **ret);

/* ---- Actors ---- */

cgsched_operation cgsched_actor_start;
cgsched_operation cgsched_actor_stop;
cgsched_operation cgsched_actor_reset;
int cgsched_actor_list(cgsched_client *client, cgsched_record **ret);
/* Calls an actor and waits for its answer. For a call that is not waited for, or has a time limit,
 * use cgsched_submit() with "actor" and "payload". */
int cgsched_call(cgsched_client *client, const char *actor, const void *data, size_t size,
                 cgsched_result **ret);

/* Serves calls in a worker pool, or in an actor that was started with the protocol "binary" or
 * "task"; -EPROTONOSUPPORT in any other process. It takes over stdin and stdout. What the program
 * prints goes to the logs of each call, or under "binary" to its own stderr. */
int cgsched_worker_new(cgsched_worker **ret);
void cgsched_worker_free(cgsched_worker *worker);
/* Waits for a call: 1 with its bytes, which are followed by a NUL and last until the next; 0 when
 * there will be no more. Answer or fail each call before taking another. */
int cgsched_worker_next(cgsched_worker *worker, const void **ret_data, size_t *ret_size);
/* Has cgsched_worker_next() return -EINTR, instead of waiting, while `fd` is readable or when a
 * signal is handled. It can then be called again. The descriptor stays the caller's; -1 is none. */
void cgsched_worker_set_wakeup_fd(cgsched_worker *worker, int fd);
int cgsched_worker_answer(cgsched_worker *worker, const void *data, size_t size);
int cgsched_worker_fail(cgsched_worker *worker, const char *message);
/* Answers with the parts one after another, or fails the call if `error` is not NULL. Except under
 * "binary", they can be of any size, and are kept with an error too. It flushes stdout and stderr.
 */
int cgsched_worker_finish(cgsched_worker *worker, const char *error, const struct iovec *parts,
                          size_t n);
/* What to exit with after the last call. A call that has a worker to itself ends with this code. */
int cgsched_worker_exit_code(const cgsched_worker *worker);

/* These describe the present call. */
uint64_t cgsched_worker_id(const cgsched_worker *worker);
/* They are the same for all the calls that one worker gets. */
double cgsched_worker_cpus(const cgsched_worker *worker);
/* The paths of its inputs' results, in order, to read or map. The array ends in NULL. */
const char *const *cgsched_worker_inputs(const cgsched_worker *worker, size_t *ret_n);

#ifdef __cplusplus
}
#endif

#endif
