#include "daemon/exec/runner-seen.h"

#include "daemon/exec/execution.h"

/* Measuring reads files on the loop, so only the attempts that have run longest are measured. */
#define MOST_MEASURED 256

static void add_usage(const Attempt *attempt, Dict *usages) {
    Inspection inspection = {0};
    if (attempt->run)
        execution_inspect(attempt->run, true, &inspection);
    dict_clear(&inspection.detail);

    _cleanup_dict_ Dict item = {0};
    dict_add_uint(&item, "id", attempt->id);
    dict_add_uint(&item, "attempt", attempt->number);
    dict_add_uint(&item, "cpu", inspection.usage.cpu);
    dict_add_uint(&item, "peak_memory", inspection.usage.peak_memory);
    dict_add_uint(&item, "needed_memory", inspection.usage.needed_memory);
    dict_push(usages, &item);
}

void runner_describe_running(Runner *runner, Dict *ret) {
    _cleanup_dict_ Dict usages = {0};
    unsigned n = 0;
    LIST_FOREACH (attempt, &runner->core->attempts, Attempt, link)
        if (attempt->executor_kind == EXECUTOR_LOCAL && attempt->running && n++ < MOST_MEASURED)
            add_usage(attempt, &usages);
    dict_add_uint(ret, "at", runner->core->now.realtime);
    dict_add_array(ret, "usages", &usages);
}

void runner_restore_seen(Runner *runner, const Dict *last_seen) {
    usec_t at = dict_get_uint(last_seen, "at", 0);
    LIST_FOREACH (execution, &runner->executions, Execution, link)
        execution->seen_at = at;

    const Dict usages = dict_get_dict(last_seen, "usages");
    DICT_FOREACH (entry, &usages) {
        const Dict item = dict_entry_dict(&entry);
        const Task *task = core_find(runner->core, dict_get_uint(&item, "id", 0));
        if (!task || !task->attempt || task->n_attempts != dict_get_uint(&item, "attempt", 0))
            continue;
        Execution *execution = task->attempt->run;
        execution->seen_usage = (Usage){.cpu = dict_get_uint(&item, "cpu", 0),
                                        .peak_memory = dict_get_uint(&item, "peak_memory", 0),
                                        .needed_memory = dict_get_uint(&item, "needed_memory", 0)};
    }
}
