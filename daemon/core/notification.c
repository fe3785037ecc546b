#include "daemon/core/notification.h"

#include "daemon/core/batch.h"
#include "daemon/core/expansion.h"
#include "daemon/core/graph.h"

static void describe_outcome(const Ids *ids, const uint32_t n[STATE_COUNT], Buffer *list) {
    State state = n[STATE_FAILED]      ? STATE_FAILED
                  : n[STATE_CANCELLED] ? STATE_CANCELLED
                                       : STATE_DONE;
    buffer_puts(list, "CGSCHED_IDS=");
    ids_format(ids, 0, list);
    buffer_printf(list, "%cCGSCHED_STATE=%s%c", 0, state_names[state], 0);
    buffer_printf(list, "CGSCHED_DONE=%" PRIu32 "%c", n[STATE_DONE], 0);
    buffer_printf(list, "CGSCHED_FAILED=%" PRIu32 "%c", n[STATE_FAILED], 0);
    buffer_printf(list, "CGSCHED_CANCELLED=%" PRIu32 "%c", n[STATE_CANCELLED], 0);
}

static bool has_placeholder(const Sweep *sweep, const char *text) {
    _cleanup_buffer_ Buffer scratch = {0};
    return sweep_expand(sweep, 0, text, SWEEP_PLAIN, &scratch);
}

/* If each task has a folder of its own, it runs in the one that they were submitted from. */
static const char *folder_of(const Sweep *sweep, const Spec *spec, StringList environment) {
    const char *cwd = spec->cwd;
    if (!cwd || !has_placeholder(sweep, cwd_after_folder(spec)))
        return cwd;
    STRING_LIST_FOREACH (variable, environment)
        if (startswith(variable, "PWD=/"))
            return variable + strlen("PWD=");
    return NULL;
}

static void build_request(const Sweep *sweep, const Spec *spec, StringList environment,
                          StringList outcome, Dict *request) {
    static const char *const inherited[] = {"umask", "inheritance"};
    _cleanup_buffer_ Buffer variables = {0};
    STRING_LIST_FOREACH (variable, spec->env)
        if (!has_placeholder(sweep, variable))
            string_list_add(&variables, variable);
    buffer_append(&variables, outcome.data ?: "", outcome.size);

    dict_add_strv(request, "argv", (char *[]){(char *)spec->notify, NULL});
    dict_add_bool(request, "shell", true);
    dict_add_bool(request, "notification", true);
    dict_add_string(request, "name", "notify");
    dict_add_int(request, "cpus", 0);
    dict_add_list(request, "env", string_list_of(&variables));
    dict_add_list(request, "environ", environment);
    dict_add_string(request, "cwd", folder_of(sweep, spec, environment));
    DictEntry entry;
    for (size_t i = 0; i < ELEMENTSOF(inherited); i++)
        if (dict_find(&spec->options, inherited[i], &entry))
            dict_add(request, &entry);
}

void notification_request_for_batch(const Batch *batch, Dict *request) {
    _cleanup_buffer_ Buffer outcome = {0};
    describe_outcome(&(Ids){.ranges = &(IdRange){batch->first, batch_last(batch)}, .n = 1},
                     batch->n_in, &outcome);
    build_request(&batch->sweep, batch->specs.items[0], string_list_of(&batch->environment->list),
                  string_list_of(&outcome), request);
}

void notification_request_for_ids(const Sweep *sweep, const Spec *spec, StringList environment,
                                  const Ids *ids, Dict *request) {
    build_request(sweep, spec, environment, (StringList){0}, request);
    dict_add_ids(request, "after-any", ids);
    dict_add_bool(request, "detach", true);
}

void notification_renew(Core *core, Batch *batch) {
    if (batch->notified && batch->specs.items[0]->notify && !batch->recurs) {
        batch->notified = false;
        batch_touch(core, batch);
    }
}

void notification_add_variables(const Core *core, const Task *task, Buffer *list) {
    if (task_batch(task)->edges.n == 0 || !task->spec->notification)
        return;
    _cleanup_ids_ Ids ids = {0};
    uint32_t n[STATE_COUNT] = {0};
    graph_prerequisites(task, EDGES_ALL, &ids);
    ids_normalize(&ids);
    TASK_FOREACH (other, core, &ids)
        n[other->state]++;
    describe_outcome(&ids, n, list);
}
