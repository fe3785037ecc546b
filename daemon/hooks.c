/* A job is some tasks on their way through hooks: a cancel's through pre-kill and then post-kill,
 * or those that ended through on-end. A long table takes several runs of the hook, one at a time.
 */

#include "daemon/hooks.h"

#include <jansson.h>

#include "base/log.h"
#include "base/text.h"
#include "daemon/bus/record.h"
#include "daemon/core/attempt.h"
#include "daemon/loop/child.h"

#define TASKS_PER_TURN 1000
#define TASKS_PER_RUN 10000
#define MOST_CHILDREN 16

typedef struct Job {
    Hooks *hooks;
    Hook hook;
    CancelTable table;
    size_t row;        /* the next run begins here */
    TaskId next;       /* and at this id of that row, if not 0 */
    Ids dying;         /* the cancel's tasks that had an attempt */
    json_t *described; /* for the next run */
    Child *child;
    Link link;
} Job;

struct Hooks {
    Loop *loop;
    Core *core;
    Runner *runner;
    const Settings *settings;
    Link jobs;
    Job *ends; /* the one job for on-end, which keeps them in order */
    unsigned n_children;
};

static const char *const hook_names[HOOK_COUNT] = {"pre-kill", "post-kill", "on-end"};

Hooks *hooks_new(Loop *loop, Core *core, Runner *runner, const Settings *settings) {
    Hooks *hooks = xnew(Hooks);
    *hooks = (Hooks){.loop = loop, .core = core, .runner = runner, .settings = settings};
    list_init(&hooks->jobs);
    return hooks;
}

static Job *job_new(Hooks *hooks, Hook hook) {
    Job *job = xnew(Job);
    *job = (Job){.hooks = hooks, .hook = hook, .described = json_array()};
    list_append(&hooks->jobs, &job->link);
    return job;
}

static void job_free(Job *job) {
    if (job->hooks->ends == job)
        job->hooks->ends = NULL;
    child_abandon(job->child);
    list_remove(&job->link);
    ids_clear(&job->dying);
    json_decref(job->described);
    free(job->table.items);
    free(job);
}

void hooks_free(Hooks *hooks) {
    if (!hooks)
        return;
    LIST_DRAIN (job, &hooks->jobs, Job, link)
        job_free(job);
    free(hooks);
}

bool hooks_are_busy(const Hooks *hooks) {
    return !list_is_empty(&hooks->jobs);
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

static json_t *json_of_task(const Job *job, const Task *task, State was) {
    static const char keys[] = "id\0name\0group\0parent\0uid\0attempt\0argv\0cwd\0state\0reason\0"
                               "message\0exit_code\0signal\0started_at\0ended_at\0pid\0cgroup";
    const RecordFields fields = record_fields((StringList){keys, sizeof(keys)});
    _cleanup_dict_ Dict record = {0};
    record_build(job->hooks->core, job->hooks->runner, task, &fields, &record);

    json_t *object = json_object();
    STRING_LIST_FOREACH (key, fields.keys) {
        DictEntry entry;
        dict_find(&record, key, &entry);
        json_object_set_new(object, key, json_of_entry(&entry));
    }
    if (job->hook != HOOK_ON_END)
        json_object_set_new(object, "was", json_string(state_names[was]));
    if (job->hook == HOOK_POST_KILL)
        json_object_set_new(object, "killed",
                            json_boolean(!task->attempt || !task->attempt->stuck));
    return object;
}

/* A task is described as early as can be, before it is cleaned or retried. Only a bulk that would
 * hold up the loop, or fill the memory behind a slow hook, is left for later. */
static void describe_tasks(Job *job) {
    size_t most = MIN(json_array_size(job->described) + TASKS_PER_TURN, TASKS_PER_RUN);
    while (job->row < job->table.n && json_array_size(job->described) < most) {
        const CancelRow *row = &job->table.items[job->row];
        TaskId id = MAX(job->next, row->range.first);
        const Task *task = core_find(job->hooks->core, id);
        if (task && !task->forgotten)
            json_array_append_new(job->described, json_of_task(job, task, row->was));
        job->next = id < row->range.last ? id + 1 : 0;
        job->row += job->next == 0;
    }
}

/* Returns false if no task is left for it. */
static bool take_input(Job *job, Buffer *input) {
    describe_tasks(job);
    if (json_array_size(job->described) == 0)
        return false;
    _cleanup_free_ char *text = json_dumps(job->described, JSON_COMPACT);
    if (!text)
        out_of_memory();
    buffer_printf(input, "%s\n", text);
    json_array_clear(job->described);
    return true;
}

static void on_hook_exit(void *userdata, const ChildResult *result) {
    Job *job = userdata;
    job->child = NULL;
    job->hooks->n_children--;
    if (result->timed_out)
        log_warning("the %s hook took too long, and was killed", hook_names[job->hook]);
    else if (result->exit_code != 0)
        log_warning("the %s hook exited with code %d: %.500s", hook_names[job->hook],
                    result->exit_code, buffer_string(&result->errors));
}

/* Returns false once the hook has had the whole table. */
static bool run_hook(Job *job) {
    Hooks *hooks = job->hooks;
    char *line = hooks->settings->hooks[job->hook];
    _cleanup_buffer_ Buffer input = {0};
    if (line && hooks->n_children == MOST_CHILDREN)
        return true;
    if (!line || !take_input(job, &input))
        return false;

    const ChildRequest request = {
        .argv = (char *[]){"/bin/sh", "-c", line, (char *)hook_names[job->hook], NULL},
        .input = &input,
        .timeout = hooks->settings->hook_timeout,
    };
    int r = child_start(hooks->loop, &request, on_hook_exit, job, &job->child);
    if (r < 0)
        log_warning("cannot start the %s hook: %s", hook_names[job->hook], strerror(-r));
    hooks->n_children += r >= 0;
    return r >= 0;
}

static bool some_still_die(const Job *job) {
    TASK_FOREACH (task, job->hooks->core, &job->dying)
        if (task->attempt && task->attempt->stop > STOP_SOFT && !task->attempt->stuck)
            return true;
    return false;
}

static void advance(Job *job) {
    Core *core = job->hooks->core;
    if (job->child)
        return;
    if (job->hook == HOOK_PRE_KILL) {
        if (run_hook(job))
            return;
        TASK_FOREACH (task, core, &job->dying)
            if (task->attempt)
                core_attempt_proceed(core, task->attempt);
        job->hook = HOOK_POST_KILL;
        job->row = job->next = 0;
    }
    if (!some_still_die(job) && !run_hook(job))
        job_free(job);
}

static void take_cancels(Hooks *hooks) {
    Job *job = job_new(hooks, HOOK_PRE_KILL);
    job->table = TAKE(hooks->core->cancels, (CancelTable){0});
    for (size_t i = 0; i < job->table.n; i++) {
        TASK_FOREACH (task, hooks->core, (&(Ids){.ranges = &job->table.items[i].range, .n = 1}))
            if (task->attempt)
                ids_add(&job->dying, task_id(task));
    }
}

void hooks_run(Hooks *hooks) {
    Ids *ended = &hooks->core->news[NEWS_ENDED];
    for (size_t i = 0; hooks->settings->hooks[HOOK_ON_END] && i < ended->n; i++) {
        if (!hooks->ends)
            hooks->ends = job_new(hooks, HOOK_ON_END);
        VECTOR_PUSH(&hooks->ends->table, (CancelRow){.range = ended->ranges[i]});
    }
    ids_clear(ended);
    if (hooks->ends && hooks->ends->child)
        describe_tasks(hooks->ends);

    if (hooks->core->cancels.n > 0)
        take_cancels(hooks);
    LIST_FOREACH (job, &hooks->jobs, Job, link)
        advance(job);
}
