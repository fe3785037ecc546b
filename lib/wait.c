/* Waiting for tasks, and the handles of their results. */
#include <sys/mman.h>

#include "base/file.h"
#include "lib/client.h"
#include "lib/options.h"
#include "lib/record.h"
#include "protocol/options.h"

/* A fetch costs the daemon more than a quick task does. So if a fetch came back within TRICKLE_TIME
 * with few results, and many remain, sleep for GATHER_TIME to let more collect. */
#define TRICKLE_RESULTS 32
#define TRICKLE_TIME USEC_PER_MSEC
#define GATHER_TIME (2 * USEC_PER_MSEC)

struct cgsched_result {
    cgsched_record *record; /* has the bytes as "data", or their "fd" */
    void *map;
    int memory_fd; /* of "data", for those who want a descriptor */
};

static const char *const filter_keys[] = {"all",   "group",  "name",  "queue",
                                          "state", "reason", "since", "until"};

static bool has_filter(const Dict *request) {
    for (size_t i = 0; i < ELEMENTSOF(filter_keys); i++)
        if (dict_has(request, filter_keys[i]))
            return true;
    return false;
}

/* Whether the request has a filter that may well match nothing though its name or group is right.
 */
static bool has_changing_filter(const Dict *request) {
    return dict_has(request, "state") || dict_has(request, "reason") ||
           dict_has(request, "since") || dict_has(request, "until");
}

static bool names_fixed_ids(const Dict *request) {
    return !has_filter(request) && dict_has(request, "ids") &&
           !strstr(dict_get_string(request, "ids") ?: "", "last");
}

/* Handles tasks that were cleaned away. In a range that the caller gave, that only earns a notice.
 * If the ids were `selected` by an earlier reply, the tasks existed then, so an outcome has been
 * lost, which is an error. */
static int check_cleaned(cgsched_client *client, const cgsched_record *reply, bool selected) {
    int64_t n = cgsched_record_int(reply, "cleaned", 0);
    char text[128];
    if (n == 0)
        return 0;
    if (selected)
        return error_set(&client->error, ERROR_NO_SUCH_TASK,
                         "%" PRId64 " of the tasks %s cleaned away during the wait", n,
                         n == 1 ? "was" : "were");
    snprintf(text, sizeof(text),
             "leaving out %" PRId64 " of these tasks, which %s been cleaned away", n,
             n == 1 ? "has" : "have");
    client_notify(client, text);
    return 0;
}

/* The method Select takes no "timeout", so only the client enforces it. Takes the request. */
static int select_within(cgsched_client *client, Dict *request, cgsched_record **ret) {
    _cleanup_(call_freep) Call *call = NULL;
    int r = call_new(client, "Select", 0, request, &call);
    if (r < 0)
        return r;
    call->deadline = USEC_INFINITY;
    dict_remove(&call->request, "timeout");
    call_await(call);
    if ((r = call_outcome(call, client)) < 0)
        return r;

    const char *key = dict_has(&call->request, "group")  ? "group"
                      : dict_has(&call->request, "name") ? "name"
                                                         : "queue";
    const char *label = dict_get_string(&call->request, key);
    if (label && !has_changing_filter(&call->request) &&
        cgsched_record_count(call->reply, "ids") == 0) {
        _cleanup_buffer_ Buffer text = {0};
        buffer_printf(&text, "no task is selected: check the %s '%s'", key, label);
        client_notify(client, buffer_string(&text));
    }
    check_cleaned(client, call->reply, false);
    if (ret)
        *ret = TAKE_PTR(call->reply);
    return 0;
}

int cgsched_select(cgsched_client *client, const cgsched_options *options, cgsched_record **ret) {
    _cleanup_dict_ Dict request = {0};
    int r = options_to_dict(options, &request, &client->error);
    return r < 0 ? r : select_within(client, &request, ret);
}

static void replace_ids(Dict *request, const cgsched_record *reply, const char *key) {
    _cleanup_ids_ Ids ids = {0};
    dict_get_ids(record_dict(reply), key, &ids);
    dict_remove(request, "ids");
    dict_add_ids(request, "ids", &ids);
}

int wait_request(cgsched_client *client, const cgsched_options *selection, Dict *out) {
    int r = options_to_dict(selection, out, &client->error);
    if (r < 0 || names_fixed_ids(out))
        return r;

    _cleanup_dict_ Dict request = {0};
    _cleanup_record_ cgsched_record *selected = NULL;
    options_extract(out, OPTIONS_SELECT, &request);
    usec_t deadline = request_deadline(out);
    request_set_deadline(&request, deadline);
    r = select_within(client, &request, &selected);
    if (r < 0)
        return r;
    for (size_t i = 0; i < ELEMENTSOF(filter_keys); i++)
        dict_remove(out, filter_keys[i]);
    replace_ids(out, selected, "ids");
    request_set_deadline(out, deadline);
    return 1;
}

int cgsched_wait(cgsched_client *client, const cgsched_options *options, cgsched_record **ret) {
    _cleanup_dict_ Dict request = {0};
    _cleanup_record_ cgsched_record *reply = NULL;
    int r = wait_request(client, options, &request);
    bool selected = r > 0;
    if (r < 0 || (r = client_call(client, "Wait", CALL_WAITS, &request, &reply)) < 0 ||
        (r = check_cleaned(client, reply, selected)) < 0)
        return r;
    if (ret)
        *ret = TAKE_PTR(reply);
    return 0;
}

static int result_new(cgsched_client *client, const cgsched_record *record, cgsched_result **ret) {
    _cleanup_free_ cgsched_result *result = malloc(sizeof(*result));
    if (!result)
        return client_no_memory(client);
    *result = (cgsched_result){.memory_fd = -1};
    int r = record_copy(record, &result->record);
    if (r < 0)
        return error_set_errno(&client->error, r, "cannot hold a result");
    *ret = TAKE_PTR(result);
    return 0;
}

void cgsched_result_free(cgsched_result *result) {
    if (!result)
        return;
    if (result->map)
        munmap(result->map, cgsched_result_size(result));
    safe_close(result->memory_fd);
    cgsched_record_free(result->record);
    free(result);
}

uint64_t cgsched_result_id(const cgsched_result *result) {
    return (uint64_t)cgsched_record_int(result->record, "id", 0);
}

uint64_t cgsched_result_size(const cgsched_result *result) {
    return (uint64_t)cgsched_record_int(result->record, "size", 0);
}

const char *cgsched_result_checksum(const cgsched_result *result) {
    return cgsched_record_string(result->record, "checksum") ?: "";
}

int cgsched_result_map(cgsched_result *result, const void **ret) {
    int fd = cgsched_record_fd(result->record, "fd");
    uint64_t size = cgsched_result_size(result);
    if (size > SSIZE_MAX)
        return -EFBIG;
    if (fd >= 0 && size > 0 && !result->map) {
        void *map = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (map == MAP_FAILED)
            return -errno;
        result->map = map;
    }
    *ret = result->map ?: (const void *)(cgsched_record_string(result->record, "data") ?: "");
    return 0;
}

int cgsched_result_fd(cgsched_result *result) {
    int fd = cgsched_record_fd(result->record, "fd");
    if (fd >= 0)
        return fd;
    if (result->memory_fd < 0) {
        size_t size;
        const void *data = cgsched_record_bytes(result->record, "data", &size);
        result->memory_fd = memory_file("cgsched-result", data, size);
    }
    return result->memory_fd;
}

static int hand_over(cgsched_client *client, const cgsched_record *reply,
                     cgsched_result_handler *handler, void *userdata) {
    const cgsched_record *record;
    int r = 0;
    for (size_t i = 0; r == 0 && (record = cgsched_record_at(reply, "results", i)); i++) {
        cgsched_result *result = NULL;
        r = result_new(client, record, &result);
        if (r >= 0)
            r = handler(result, userdata);
    }
    return r;
}

static bool is_trickle(const cgsched_record *reply, usec_t took) {
    uint64_t n = cgsched_record_count(reply, "results");
    return took < TRICKLE_TIME && n < TRICKLE_RESULTS &&
           cgsched_record_count(reply, "rest") >= TRICKLE_RESULTS &&
           cgsched_record_fd(cgsched_record_at(reply, "results", n - 1), "fd") < 0;
}

static int fetch_all(cgsched_client *client, Dict *request, bool selected,
                     cgsched_result_handler *handler, void *userdata) {
    for (usec_t deadline = request_deadline(request);; selected = true) {
        _cleanup_(call_freep) Call *call = NULL;
        int r = call_new(client, "Fetch", CALL_WAITS, request, &call);
        if (r < 0)
            return r;
        call_set_deadline(call, deadline);
        usec_t asked_at = clock_now(CLOCK_MONOTONIC);
        call_await(call);
        usec_t took = clock_now(CLOCK_MONOTONIC) - asked_at;
        if ((r = call_outcome(call, client)) < 0 ||
            (r = check_cleaned(client, call->reply, selected)) < 0 ||
            (r = hand_over(client, call->reply, handler, userdata)) != 0 ||
            cgsched_record_count(call->reply, "rest") == 0)
            return r;

        if (is_trickle(call->reply, took))
            usleep(GATHER_TIME);
        *request = TAKE(call->request, (Dict){0});
        replace_ids(request, call->reply, "rest");
    }
}

int cgsched_fetch_each(cgsched_client *client, const cgsched_options *selection,
                       cgsched_result_handler *handler, void *userdata) {
    _cleanup_dict_ Dict request = {0};
    int r = wait_request(client, selection, &request);
    return r < 0 ? r : fetch_all(client, &request, r > 0, handler, userdata);
}

static int take_result(cgsched_result *result, void *userdata) {
    *(cgsched_result **)userdata = result;
    return 1;
}

int cgsched_fetch(cgsched_client *client, uint64_t id, cgsched_result **ret) {
    _cleanup_dict_ Dict request = {0};
    dict_add_uint(&request, "ids", id);
    int r = fetch_all(client, &request, false, take_result, ret);
    if (r == 0)
        return error_set(&client->error, ERROR_NO_SUCH_TASK, "you have no task %" PRIu64, id);
    return MIN(r, 0);
}
