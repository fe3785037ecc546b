#include "cli/slurm/job-id.h"

#include "cli/output/format.h"
#include "cli/slurm/values.h"

uint64_t job_array_id(const cgsched_record *task) {
    int64_t size = cgsched_record_int(task, "batch_size", 0);
    return size > 0 ? (uint64_t)(cgsched_record_int(task, "batch", 0) + size - 1) : 0;
}

void job_id_split(const char *text, Buffer *list) {
    for (const char *p = text; *(p += strspn(p, ", \n"));) {
        size_t length = strcspn(p, ", \n[");
        if (p[length] == '[') {
            length += strcspn(p + length, "]");
            length += strcspn(p + length, ", \n");
        }
        buffer_append(list, p, length);
        buffer_putc(list, '\0');
        p += length;
    }
}

void array_clear(Array *array) {
    sweep_clear(&array->sweep);
    dict_clear(&array->options);
}

/* Finds that of the task; or with `or_earlier`, that of the last task up to it that is not cleaned
 * away. */
static int array_load(Array *array, const SlurmCall *call, uint64_t task, bool or_earlier,
                      Error *error) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    _cleanup_record_ cgsched_record *reply = NULL;
    if (or_earlier) {
        cgsched_options_set_int(request, "from", (int64_t)task);
        cgsched_options_set_flag(request, "reverse", true);
        cgsched_options_set_int(request, "limit", 1);
    } else
        cgsched_options_set_ids(request, "ids", &(cgsched_range){task, task}, 1);
    cgsched_options_set_strings(request, "fields",
                                (char *[]){"batch", "batch_size", "array", NULL});
    int r = cgsched_list(call->client, request, &reply);
    const cgsched_record *record = cgsched_record_at(reply, "tasks", 0);
    if (r < 0 && r != -ENOENT)
        return slurm_check(call, r, error);
    if (!record)
        return error_set(error, ENOENT, INVALID_JOB_ID);

    array->first = (uint64_t)cgsched_record_int(record, "batch", 0);
    array->id = job_array_id(record);
    /* A sweep of rows has no "array", and counts from 0. */
    dict_add_string(&array->options, "array", cgsched_record_string(record, "array"));
    return sweep_init(&array->sweep, &array->options, error);
}

uint64_t array_index(const Array *array, uint64_t task) {
    return sweep_index(&array->sweep, task - array->first);
}

int job_id_resolve(const SlurmCall *call, const char *text, Ids *tasks, Error *error) {
    _cleanup_free_ char *job = xasprintf("%.*s", (int)strcspn(text, "."), text);
    _cleanup_ids_ Ids indexes = {0}, found = {0};
    char *rest;
    uint64_t id = strtoull(job, &rest, 10);
    bool is_whole = !*rest || streq(rest, "_*");
    if (*job < '0' || *job > '9' || id == 0 || id > TASK_ID_MAX ||
        (!is_whole &&
         (*rest != '_' || slurm_parse_indexes(rest + 1, &indexes, &(uint64_t){0}, NULL) < 0)))
        return error_set(error, ERROR_INVALID, "Invalid job id: %s", text);

    _cleanup_(array_clear) Array array = {0}, other = {0};
    int r = array_load(&array, call, id, false, error);
    /* An array keeps its id when its last element has been cleaned away. */
    bool is_cleaned = r == -ENOENT;
    if (is_cleaned)
        r = array_load(&array, call, id, true, error);
    if (r < 0)
        return r;
    if (is_cleaned && array.id != id)
        return error_set(error, ENOENT, INVALID_JOB_ID);
    if (is_whole)
        ids_add_range(&found, array.id == id ? array.first : id, id);
    for (uint64_t task = array.first; !is_whole && array.id == id && task <= id; task++)
        if (ids_contains(&indexes, array_index(&array, task)))
            ids_add(&found, task);
    if (found.n == 0)
        return error_set(error, ENOENT, INVALID_JOB_ID);
    /* The scheduler refuses a whole request that names one task that was cleaned away. */
    if (ids_count(&found) == 1 && (is_cleaned || found.ranges[0].first != id) &&
        (r = array_load(&other, call, found.ranges[0].first, false, error)) < 0)
        return r;
    ids_add_all(tasks, &found);
    return 0;
}
