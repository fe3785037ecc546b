/* Waiting for tasks, and the handles of their results. */
#include <sys/mman.h>

#include "base/file.h"
#include "base/options.h"
#include "lib/client.h"
#include "lib/options.h"
#include "lib/record.h"

/* Asking for each result as it comes costs the daemon more than a quick task does. */
#define TRICKLE_RESULTS 32
#define TRICKLE_TIME USEC_PER_MSEC
#define GATHER_TIME (2 * USEC_PER_MSEC)

struct cgsched_result {
    cgsched_record *record; /* has the bytes as "data", or their "fd" */
    void *map;
    int memory_fd; /* of "data", for those who want a descriptor */
};

static const char *const filter_keys[] = {"all", "group", "name", "state", "reason"};

static bool names_fixed_ids(const Dict *request) {
    for (size_t i = 0; i < ELEMENTSOF(filter_keys); i++)
        if (dict_has(request, filter_keys[i]))
            return false;
    return dict_has(request, "ids") && !strstr(dict_get_string(request, "ids") ?: "", "last");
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
    r = client_call(client, "Select", 0, &request, &selected);
    if (r < 0)
        return r;
    for (size_t i = 0; i < ELEMENTSOF(filter_keys); i++)
        dict_remove(out, filter_keys[i]);
    replace_ids(out, selected, "ids");
    return 0;
}

int cgsched_wait(cgsched_client *client, const cgsched_options *options, cgsched_record **ret) {
    _cleanup_dict_ Dict request = {0};
    int r = wait_request(client, options, &request);
    return r < 0 ? r : client_call(client, "Wait", CALL_WAITS, &request, ret);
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

static int fetch_all(cgsched_client *client, Dict *request, cgsched_result_handler *handler,
                     void *userdata) {
    for (usec_t deadline = USEC_INFINITY;;) {
        _cleanup_(call_freep) Call *call = NULL;
        int r = call_new(client, "Fetch", CALL_WAITS, request, &call);
        if (r < 0)
            return r;
        deadline = call->deadline = MIN(deadline, call->deadline);
        usec_t asked_at = clock_now(CLOCK_MONOTONIC);
        call_await(call);
        usec_t took = clock_now(CLOCK_MONOTONIC) - asked_at;
        if ((r = call_outcome(call, client)) < 0 ||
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
    return r < 0 ? r : fetch_all(client, &request, handler, userdata);
}

static int take_result(cgsched_result *result, void *userdata) {
    *(cgsched_result **)userdata = result;
    return 1;
}

int cgsched_fetch(cgsched_client *client, uint64_t id, cgsched_result **ret) {
    _cleanup_dict_ Dict request = {0};
    dict_add_uint(&request, "ids", id);
    int r = fetch_all(client, &request, take_result, ret);
    if (r == 0)
        return error_set(&client->error, ERROR_NO_SUCH_TASK, "you have no task %" PRIu64, id);
    return MIN(r, 0);
}
