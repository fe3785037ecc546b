#include "daemon/hooks/job.h"

#include "base/text.h"
#include "daemon/query/record.h"

HookJob *hook_job_new(uint64_t number, Hook hook) {
    HookJob *job = xnew(HookJob);
    *job = (HookJob){.number = number, .hook = hook, .described = json_array()};
    return job;
}

void hook_job_free(Core *core, HookJob *job) {
    hold_clear(core, &job->hold);
    list_remove(&job->link);
    json_decref(job->described);
    free(job->table.items);
    free(job);
}

static json_t *json_of_bytes(const char *bytes, size_t size) {
    _cleanup_buffer_ Buffer text = {0};
    text_append_utf8(&text, bytes, size);
    return json_string(buffer_string(&text));
}

static json_t *json_of_entry(const DictEntry *entry) {
    if (entry->type == DICT_INT)
        return json_integer(dict_entry_int(entry, 0));
    if (entry->type == DICT_DOUBLE)
        return json_real(dict_entry_double(entry, 0));
    if (entry->type != DICT_LIST)
        return entry->key ? json_of_bytes(entry->value, entry->size) : json_null();

    json_t *array = json_array();
    STRING_LIST_FOREACH (item, ((StringList){entry->value, entry->size}))
        json_array_append_new(array, json_of_bytes(item, strlen(item)));
    return array;
}

static json_t *json_of_task(const HookJob *job, Core *core, Runner *runner, TaskId id, State was) {
    static const char keys[] = "id\0name\0group\0parent\0uid\0attempt\0argv\0cwd\0state\0reason\0"
                               "message\0exit_code\0signal\0started_at\0ended_at\0pid\0cgroup";
    const RecordFields fields = record_fields((StringList){keys, sizeof(keys)});
    const Task *task = core_find(core, id);
    bool is_end = job->hook == HOOK_ON_END;

    /* If the task has been cleaned since, or retried after its end, only its id and that end are
     * known. */
    _cleanup_dict_ Dict record = {0};
    if (task && !task->forgotten && (!is_end || task->state == was))
        record_build(core, runner, task, &fields, &record);
    else {
        dict_add_uint(&record, "id", id);
        dict_add_text(&record, "state", is_end ? state_names[was] : NULL);
    }

    json_t *object = json_object();
    STRING_LIST_FOREACH (key, fields.keys) {
        DictEntry entry;
        dict_find(&record, key, &entry);
        json_object_set_new(object, key, json_of_entry(&entry));
    }
    if (!is_end)
        json_object_set_new(object, "was", json_string(state_names[was]));
    if (job->hook == HOOK_POST_KILL)
        json_object_set_new(object, "killed",
                            json_boolean(!task || !task->attempt || !task->attempt->stuck));
    return object;
}

size_t hook_job_describe(HookJob *job, Core *core, Runner *runner, size_t most) {
    size_t n = 0;
    for (; n < most && !hook_job_is_described(job); n++) {
        const CancelRow *row = &job->table.items[job->row];
        TaskId id = MAX(job->next, row->range.first);
        json_array_append_new(job->described, json_of_task(job, core, runner, id, row->was));
        job->next = id < row->range.last ? id + 1 : 0;
        job->row += job->next == 0;
    }
    return n;
}

void hook_job_save(const HookJob *job, Dict *ret) {
    bool is_end = job->hook == HOOK_ON_END;
    dict_add_uint(ret, "hook", job->hook);
    if (is_end) {
        _cleanup_free_ char *text = json_dumps(job->described, JSON_COMPACT);
        if (!text)
            out_of_memory();
        dict_add_text(ret, "described", text);
    }

    for (State state = 0; state < STATE_COUNT; state++) {
        _cleanup_ids_ Ids ids = {0};
        for (size_t i = is_end ? job->row : 0; i < job->table.n; i++) {
            const CancelRow *row = &job->table.items[i];
            TaskId from = is_end && i == job->row ? job->next : 0;
            if (row->was == state)
                ids_add_range(&ids, MAX(row->range.first, from), row->range.last);
        }
        if (ids.n > 0)
            dict_add_ids(ret, state_names[state], &ids);
    }
}

HookJob *hook_job_load(uint64_t number, const Dict *saved) {
    HookJob *job = hook_job_new(number, (Hook)MIN(dict_get_uint(saved, "hook", 0), HOOK_ON_END));
    json_auto_t *described = json_loads(dict_get_string(saved, "described") ?: "[]", 0, NULL);
    json_array_extend(job->described, described);

    for (State state = 0; state < STATE_COUNT; state++) {
        _cleanup_ids_ Ids ids = {0};
        dict_get_ids(saved, state_names[state], &ids);
        for (size_t i = 0; i < ids.n; i++)
            VECTOR_PUSH(&job->table, (CancelRow){ids.ranges[i], state});
    }
    return job;
}
