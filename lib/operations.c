/* The operations that are little more than one method call. */
#include <poll.h>
#include <sys/syscall.h>

#include "lib/client.h"
#include "lib/options.h"
#include "lib/record.h"

/* How long to wait for the daemon to exit. It must be bounded: the daemon reports its own pid,
 * which names another process if it runs in another pid namespace. */
#define EXIT_TIMEOUT_MS 30000

#define DEFINE_OPERATION(name, method, flags)                                                      \
    int name(cgsched_client *client, const cgsched_options *options, cgsched_record **ret) {       \
        return client_call_with(client, method, flags, options, ret);                              \
    }

DEFINE_OPERATION(cgsched_put, "Put", CALL_TOKEN | CALL_SLOW)
DEFINE_OPERATION(cgsched_list, "List", 0)
DEFINE_OPERATION(cgsched_count, "Count", 0)
DEFINE_OPERATION(cgsched_overview, "Overview", 0)
DEFINE_OPERATION(cgsched_graph, "Graph", 0)
DEFINE_OPERATION(cgsched_open_log, "OpenLog", 0)
DEFINE_OPERATION(cgsched_usage, "Usage", 0)
DEFINE_OPERATION(cgsched_cancel, "Cancel", CALL_TOKEN | CALL_IF_NEEDED | CALL_SLOW)
DEFINE_OPERATION(cgsched_pause, "Pause", CALL_SLOW)
DEFINE_OPERATION(cgsched_resume, "Resume", CALL_SLOW)
DEFINE_OPERATION(cgsched_retry, "Retry", CALL_TOKEN | CALL_SLOW)
DEFINE_OPERATION(cgsched_set, "Set", CALL_SLOW)
DEFINE_OPERATION(cgsched_signal, "Signal", CALL_ONCE)
DEFINE_OPERATION(cgsched_clean, "Clean", CALL_SLOW)
DEFINE_OPERATION(cgsched_evict, "Evict", CALL_SLOW)
DEFINE_OPERATION(cgsched_keep, "Keep", CALL_SLOW)
DEFINE_OPERATION(cgsched_configure, "Configure", 0)
DEFINE_OPERATION(cgsched_drain_with, "Drain", 0)
DEFINE_OPERATION(cgsched_undrain_with, "Undrain", 0)
DEFINE_OPERATION(cgsched_reserve, "Reserve", CALL_ONCE)
DEFINE_OPERATION(cgsched_unreserve, "Unreserve", CALL_ONCE)
DEFINE_OPERATION(cgsched_actor_stop, "StopActor", CALL_SLOW)
DEFINE_OPERATION(cgsched_actor_reset, "ResetActor", CALL_ONCE | CALL_SLOW)

int cgsched_resources(cgsched_client *client, cgsched_record **ret) {
    return client_call(client, "Resources", 0, NULL, ret);
}

int cgsched_queues(cgsched_client *client, cgsched_record **ret) {
    return client_call(client, "Queues", 0, NULL, ret);
}

int cgsched_shares(cgsched_client *client, cgsched_record **ret) {
    return client_call(client, "Shares", 0, NULL, ret);
}

int cgsched_reload(cgsched_client *client, cgsched_record **ret) {
    return client_call(client, "Reload", 0, NULL, ret);
}

int cgsched_info(cgsched_client *client, cgsched_record **ret) {
    return client_call(client, "Info", 0, NULL, ret);
}

int cgsched_actor_list(cgsched_client *client, cgsched_record **ret) {
    return client_call(client, "ListActors", 0, NULL, ret);
}

int cgsched_drain(cgsched_client *client) {
    return client_call(client, "Drain", 0, NULL, NULL);
}

int cgsched_undrain(cgsched_client *client) {
    return client_call(client, "Undrain", 0, NULL, NULL);
}

int cgsched_cancelled(cgsched_client *client) {
    _cleanup_record_ cgsched_record *reply = NULL;
    int r = client_call(client, "Token", 0, NULL, &reply);
    return r < 0 ? r : cgsched_record_flag(reply, "cancelled");
}

int cgsched_resize(cgsched_client *client, double cpus) {
    _cleanup_dict_ Dict request = {0};
    dict_add_double(&request, "cpus", cpus);
    return client_call(client, "Resize", CALL_WAITS, &request, NULL);
}

int cgsched_get(cgsched_client *client, uint64_t id, cgsched_record **ret) {
    _cleanup_dict_ Dict request = {0};
    _cleanup_record_ cgsched_record *page = NULL;
    dict_add_uint(&request, "ids", id);
    int r = client_call(client, "List", 0, &request, &page);
    if (r < 0)
        return r;

    const cgsched_record *task = cgsched_record_at(page, "tasks", 0);
    if (!task)
        return error_set(&client->error, ERROR_NO_SUCH_TASK, "there is no task %" PRIu64, id);
    return record_copy(task, ret) < 0 ? client_no_memory(client) : 0;
}

static int walk_pages(cgsched_client *client, const char *method, const cgsched_options *selection,
                      cgsched_task_handler *handler, void *userdata) {
    for (int64_t next = -1;;) {
        _cleanup_dict_ Dict request = {0};
        _cleanup_record_ cgsched_record *page = NULL;
        int r = options_to_dict(selection, &request, &client->error);
        if (next >= 0) {
            dict_remove(&request, "from");
            dict_add_int(&request, "from", next);
        }
        if (r < 0 || (r = client_call(client, method, 0, &request, &page)) < 0)
            return r;

        const cgsched_record *task;
        for (size_t i = 0; r == 0 && (task = cgsched_record_at(page, "tasks", i)); i++)
            r = handler(task, userdata);
        next = cgsched_record_int(page, "next", -1);
        if (r != 0 || next < 0)
            return r;
    }
}

int cgsched_list_each(cgsched_client *client, const cgsched_options *selection,
                      cgsched_task_handler *handler, void *userdata) {
    return walk_pages(client, "List", selection, handler, userdata);
}

int cgsched_graph_each(cgsched_client *client, const cgsched_options *selection,
                       cgsched_task_handler *handler, void *userdata) {
    return walk_pages(client, "Graph", selection, handler, userdata);
}

static int open_process(const cgsched_record *info, const char *key) {
    int64_t pid = cgsched_record_int(info, key, 0);
    return pid > 0 ? (int)syscall(SYS_pidfd_open, (pid_t)pid, 0) : -1;
}

/* Returns false if the process is known to be still there. */
static bool await_exit(const cgsched_client *client, int pidfd) {
    usec_t limit = client->timeout > 0 ? client->timeout / USEC_PER_MSEC : EXIT_TIMEOUT_MS;
    return pidfd < 0 || TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1,
                                                (int)MIN(limit, EXIT_TIMEOUT_MS))) != 0;
}

static int shut_down(cgsched_client *client, const char *method, bool keeper_too,
                     const cgsched_options *options, cgsched_record **ret) {
    _cleanup_record_ cgsched_record *info = NULL, *reply = NULL;
    int r = client_call(client, "Info", CALL_IF_NEEDED, NULL, &info);
    if (r < 0)
        return r;
    if (!cgsched_record_key(info, 0)) {
        if (ret)
            *ret = TAKE_PTR(info);
        return 0;
    }

    _cleanup_close_ int daemon = open_process(info, "pid");
    _cleanup_close_ int keeper = keeper_too ? open_process(info, "keeper_pid") : -1;
    r = client_call_with(client, method, CALL_IF_NEEDED | CALL_SLOW, options, &reply);
    if (r < 0)
        return r;
    connection_close(client);
    bool gone = await_exit(client, daemon) && await_exit(client, keeper);
    if (!gone && cgsched_record_int(info, "pid", 0) == client->peer)
        return error_set(&client->error, ERROR_FAILED,
                         "the scheduler agreed to end, but its %s still running",
                         keeper_too ? "daemon or its keeper is" : "daemon is");
    if (ret)
        *ret = TAKE_PTR(reply);
    return 0;
}

int cgsched_stop(cgsched_client *client, cgsched_record **ret) {
    return shut_down(client, "Stop", false, NULL, ret);
}

int cgsched_halt(cgsched_client *client, const cgsched_options *options, cgsched_record **ret) {
    return shut_down(client, "Halt", true, options, ret);
}

int cgsched_doctor(cgsched_client *client, bool json, int fd) {
    int r = client_locate(client, &client->error);
    return r < 0 ? r : scheduler_examine(&client->scheduler, "--doctor", json, fd, &client->error);
}

int cgsched_check_settings(cgsched_client *client, int fd) {
    int r = client_locate(client, &client->error);
    return r < 0 ? r : scheduler_examine(&client->scheduler, "--check", false, fd, &client->error);
}
