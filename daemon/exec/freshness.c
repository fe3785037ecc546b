#include "daemon/exec/freshness.h"

#include "daemon/exec/local/connect.h"
#include "daemon/exec/output-locks.h"
#include "daemon/exec/stamp-request.h"
#include "daemon/files/file-job.h"
#include "daemon/loop/child.h"
#include "daemon/loop/fd-reserve.h"
#include "protocol/stamp.h"

#define RETRY_DELAY (100 * USEC_PER_MSEC)
/* A reply quotes the stamp, which is the user's file, and is kept in the task's record. */
#define LARGEST_REPLY (16 << 10)

struct Freshness {
    const RunnerConfig *config;
    Executor *local;
    Attempt *attempt;
    OutputLocks locks;

    Dict request; /* empty unless one is under way */
    FreshnessDone done;
    void *userdata;
    usec_t timeout;
    bool is_interrupted;
    Child *child;
    Timer start;
};

Freshness *freshness_new(const RunnerConfig *config, Executor *local, void **outputs,
                         Attempt *attempt, const Attempt **ret_rival) {
    Freshness *freshness = xnew(Freshness);
    *freshness = (Freshness){.config = config, .local = local, .attempt = attempt};
    *ret_rival = output_locks_take(&freshness->locks, outputs, attempt);
    return freshness;
}

void freshness_free(Freshness *freshness) {
    if (!freshness)
        return;
    output_locks_release(&freshness->locks);
    child_kill(freshness->child);
    child_abandon(freshness->child);
    timer_stop(&freshness->start);
    dict_clear(&freshness->request);
    free(freshness);
}

/* The callback may free the object. */
static void finish(Freshness *freshness, const FreshnessReply *reply) {
    dict_clear(&freshness->request);
    freshness->done(freshness->userdata, reply);
}

static void fail(Freshness *freshness, const char *cause) {
    _cleanup_free_ char *error = xasprintf("cannot have its files checked: %.500s", cause);
    finish(freshness, &(FreshnessReply){.error = error});
}

static void on_exit_of_helper(void *userdata, const ChildResult *result) {
    Freshness *freshness = userdata;
    Dict reply;
    freshness->child = NULL;
    if (result->timed_out)
        fail(freshness, "that took longer than its queue's max-time");
    else if (result->output.size > LARGEST_REPLY)
        fail(freshness, "its stamp is damaged\nremove the folder 'stamps' in your data folder");
    else if (result->exit_code != 0 ||
             dict_view(buffer_string(&result->output), result->output.size, &reply) < 0) {
        _cleanup_free_ char *cause = xasprintf(STAMP_PROGRAM " ended with status %d\n%s",
                                               result->exit_code, buffer_string(&result->errors));
        fail(freshness, cause);
    } else
        finish(freshness, &(FreshnessReply){.error = dict_get_string(&reply, "error"),
                                            .up_to_date = dict_get_uint(&reply, "up_to_date", 0),
                                            .changed = dict_get_list(&reply, "changed"),
                                            .relock = dict_get_bool(&reply, "relock"),
                                            .real_writes = dict_get_list(&reply, STAMP_REAL_WRITES),
                                            .doubt = dict_get_string(&reply, "doubt")});
}

/* The program changes to the user itself, who need not be able to reach its file. */
static int start_helper(Freshness *freshness, Error *error) {
    _cleanup_buffer_ Buffer program = {0};
    int r = helper_find_program(STAMP_PROGRAM, &program, error);
    if (r < 0)
        return r;
    ChildRequest request = {.argv = (char *[]){program.data, NULL},
                            .input = &freshness->request.bytes,
                            .timeout = freshness->timeout};
    Executor *local = freshness->local;
    if (freshness->config->shared)
        r = local->ops->start_helper(local, freshness->attempt->uid, request, on_exit_of_helper,
                                     freshness, &freshness->child);
    else
        r = child_start(freshness->config->loop, &request, on_exit_of_helper, freshness,
                        &freshness->child);
    return r < 0 ? error_set_errno(error, r, "cannot start " STAMP_PROGRAM) : 0;
}

static void on_start_due(void *userdata) {
    Freshness *freshness = userdata;
    Error error;
    int r = freshness->is_interrupted ? error_set(&error, ECANCELED, "it was stopped")
                                      : start_helper(freshness, &error);
    if (is_passing_shortage(r))
        timer_start(&freshness->start, freshness->config->loop,
                    clock_now(CLOCK_MONOTONIC) + RETRY_DELAY, on_start_due, freshness);
    else if (r < 0)
        fail(freshness, error.message);
}

/* A check holds the task's resources, so a shared scheduler bounds it as it does the task. */
static void send_request(Freshness *freshness, FreshnessDone done, void *userdata) {
    const Task *task = freshness->attempt->task;
    const Credentials *user = &task_batch(task)->credentials;
    Dict *request = &freshness->request;
    dict_add_int(request, "parent", getpid());
    if (freshness->config->shared) {
        dict_add_uint(request, "uid", user->uid);
        dict_add_uint(request, "gid", user->gid);
        dict_add_bytes(request, "groups", user->groups, user->n_groups * sizeof(gid_t));
        freshness->timeout = task->spec->queue->max.time;
    }
    must(dict_status(request));
    freshness->done = done;
    freshness->userdata = userdata;
    timer_start(&freshness->start, freshness->config->loop, 0, on_start_due, freshness);
}

static UserFolder user_folder_of(const Freshness *freshness) {
    return data_user_folder(freshness->config->data, task_batch(freshness->attempt->task));
}

void freshness_check(Freshness *freshness, const Core *core, bool may_relock, FreshnessDone done,
                     void *userdata) {
    const UserFolder user_folder = user_folder_of(freshness);
    stamp_request_check(core, freshness->attempt, &user_folder, &freshness->request);
    dict_add_bool(&freshness->request, "may_relock", may_relock);
    send_request(freshness, done, userdata);
}

void freshness_record(Freshness *freshness, const Ending *ending, bool is_adopted,
                      FreshnessDone done, void *userdata) {
    const UserFolder user_folder = user_folder_of(freshness);
    stamp_request_record(freshness->attempt, &user_folder, ending, is_adopted, &freshness->request);
    send_request(freshness, done, userdata);
}

void freshness_interrupt(Freshness *freshness) {
    if (!freshness)
        return;
    freshness->is_interrupted = true;
    child_kill(freshness->child);
}
