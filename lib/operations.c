/* The operations that are little more than one method call. */
#include <poll.h>
#include <sys/syscall.h>

#include "lib/client.h"
#include "lib/options.h"
#include "lib/record.h"

/* How long to wait for the daemon to exit. It must be bounded: the daemon reports its own pid,
 * which names another process if it runs in another pid namespace. */
#define EXIT_TIMEOUT_MS 30000

#define DEFINE_OPERATION(name, method)                                                             \
    int name(cgsched_client *client, const cgsched_options *options, cgsched_record **ret) {       \
        return client_call_with(client, method, method_flags(method), options, ret);               \
    }

DEFINE_OPERATION(cgsched_put, "Put")
DEFINE_OPERATION(cgsched_count, "Count")
DEFINE_OPERATION(cgsched_overview, "Overview")
DEFINE_OPERATION(cgsched_graph, "Graph")
DEFINE_OPERATION(cgsched_open_log, "OpenLog")
DEFINE_OPERATION(cgsched_usage, "Usage")
DEFINE_OPERATION(cgsched_cancel, "Cancel")
DEFINE_OPERATION(cgsched_pause, "Pause")
DEFINE_OPERATION(cgsched_resume, "Resume")
DEFINE_OPERATION(cgsched_retry, "Retry")
DEFINE_OPERATION(cgsched_set, "Set")
DEFINE_OPERATION(cgsched_signal, "Signal")
DEFINE_OPERATION(cgsched_clean, "Clean")
DEFINE_OPERATION(cgsched_evict, "Evict")
DEFINE_OPERATION(cgsched_keep, "Keep")
DEFINE_OPERATION(cgsched_configure, "Configure")
DEFINE_OPERATION(cgsched_drain_with, "Drain")
DEFINE_OPERATION(cgsched_undrain_with, "Undrain")
DEFINE_OPERATION(cgsched_reserve, "Reserve")
DEFINE_OPERATION(cgsched_unreserve, "Unreserve")
DEFINE_OPERATION(cgsched_actor_stop, "StopActor")
DEFINE_OPERATION(cgsched_actor_reset, "ResetActor")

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

/* Replaces a page whose records came "packed" by one that has them as "tasks". */
static int unpack_page(cgsched_client *client, cgsched_record **page) {
    _cleanup_dict_ Dict unpacked = {0};
    Dict tasks;
    size_t size;
    const void *bytes = cgsched_record_bytes(*page, "packed", &size);
    if (!bytes)
        return 0;
    if (dict_view(bytes, size, &tasks) < 0)
        return error_set(&client->error, ERROR_FAILED, "the scheduler sent a damaged page");
    dict_add_array(&unpacked, "tasks", &tasks);
    DICT_FOREACH (entry, record_dict(*page))
        if (!streq(entry.key, "packed"))
            dict_add(&unpacked, &entry);
    cgsched_record_free(TAKE_PTR(*page));
    return record_new(&unpacked, page) < 0 ? client_no_memory(client) : 0;
}

/* Sends the request for a page. `from` is negative for the first. */
static int ask_for_page(cgsched_client *client, const char *method,
                        const cgsched_options *selection, int64_t from, bool may_pack, Call **ret) {
    _cleanup_dict_ Dict request = {0};
    int r = options_to_dict(selection, &request, &client->error);
    if (!may_pack)
        dict_remove(&request, "packed");
    if (from >= 0) {
        dict_remove(&request, "from");
        dict_add_int(&request, "from", from);
    }
    if (r < 0 || (r = call_new(client, method, 0, &request, ret)) < 0)
        return r;
    connection_advance(client);
    return 0;
}

int cgsched_list(cgsched_client *client, const cgsched_options *options, cgsched_record **ret) {
    _cleanup_record_ cgsched_record *page = NULL;
    int r = client_call_with(client, "List", method_flags("List"), options, &page);
    if (r < 0 || (r = unpack_page(client, &page)) < 0)
        return r;
    if (ret)
        *ret = TAKE_PTR(page);
    return 0;
}

/* A daemon of the first release refuses "packed", which only saves time. But it would leave out the
 * field "data" without a word, so a request for that must fail. */
static bool can_do_without_packing(const Dict *request) {
    STRING_LIST_FOREACH (field, dict_get_list(request, "fields"))
        if (streq(field, "data"))
            return false;
    return dict_has(request, "packed");
}

/* With "packed", the daemon builds the next page while the handler has this one. Other walks do not
 * read ahead, as their handlers may change the tasks that follow. */
static int walk_pages(cgsched_client *client, const char *method, const cgsched_options *selection,
                      cgsched_task_handler *handler, void *userdata) {
    _cleanup_(call_freep) Call *call = NULL;
    bool may_pack = true;
    for (int64_t next = -1;;) {
        int r = call ? 0 : ask_for_page(client, method, selection, next, may_pack, &call);
        if (r < 0)
            return r;
        call_await(call);
        r = call_outcome(call, client);
        if (r == -EIO && next < 0 && can_do_without_packing(&call->request)) {
            may_pack = false;
            call_free(TAKE_PTR(call));
            continue;
        }
        if (r < 0)
            return r;
        _cleanup_record_ cgsched_record *page = TAKE_PTR(call->reply);
        call_free(TAKE_PTR(call));

        next = cgsched_record_int(page, "next", -1);
        if (next >= 0 && cgsched_record_type(page, "packed") != CGSCHED_ABSENT)
            r = ask_for_page(client, method, selection, next, may_pack, &call);
        if (r < 0 || (r = unpack_page(client, &page)) < 0)
            return r;

        const cgsched_record *task;
        for (size_t i = 0; r == 0 && (task = cgsched_record_at(page, "tasks", i)); i++)
            r = handler(task, userdata);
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
