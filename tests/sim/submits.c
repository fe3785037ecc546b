/* The steps that make tasks. */

#include "daemon/core/actor-lookup.h"
#include "daemon/core/driver.h"
#include "daemon/core/graph.h"
#include "daemon/core/idempotency.h"
#include "daemon/core/submit.h"
#include "protocol/options.h"
#include "tests/sim/sim.h"
#include "tests/support/rig.h"

#define CROWD 16 /* unfinished tasks, past which more would add time but no new states */

/* A submit, as text for the core and as facts for the model. */
typedef struct Draft {
    Buffer text;
    uint32_t n_rows;
    Origin origin;
    uint16_t needs[4];
    Ids each[2]; /* the sources of after-each and input-each, row by row */
} Draft;

static void draft_clear(Draft *draft) {
    buffer_clear(&draft->text);
    ids_clear(&draft->each[0]);
    ids_clear(&draft->each[1]);
}

static bool takes(Sim *sim, const char *option, unsigned one_in) {
    return sim_one_in(sim, one_in) && sim_uses(sim, option);
}

/* Adds the option, with a value from `least` to `most`, now and then. Returns whether it did. */
static bool add_number(Sim *sim, Buffer *text, const char *option, unsigned one_in, unsigned least,
                       unsigned most) {
    if (!takes(sim, option, one_in))
        return false;
    buffer_printf(text, " %s=%u%s", option, least + sim_below(sim, most - least + 1),
                  option_find(option)->type == OPTION_DURATION ? "s" : "");
    return true;
}

static bool add_flag(Sim *sim, Buffer *text, const char *option, unsigned one_in) {
    return add_number(sim, text, option, one_in, 1, 1);
}

void sim_random_limits(Sim *sim, Buffer *text, uint16_t *needs) {
    static const uint16_t cpus[] = {0, 300, 500, 2000, 3000, 4000}, gpus[] = {100, 600, 1000, 2000};
    if (takes(sim, "cpus", 3)) {
        needs[RESOURCE_CPUS] = cpus[sim_below(sim, ELEMENTSOF(cpus))];
        buffer_printf(text, " cpus=%s", format_milli(needs[RESOURCE_CPUS]).text);
    }
    if (takes(sim, "mem", 3))
        buffer_printf(text, " mem=%s%uG", takes(sim, "auto", 2) ? "auto:" : "",
                      needs[RESOURCE_MEMORY] = 1 + sim_below(sim, 7));
    add_flag(sim, text, "grow", 6);
    if (takes(sim, "gpus", 4)) {
        needs[RESOURCE_GPUS] = gpus[sim_below(sim, ELEMENTSOF(gpus))];
        buffer_printf(text, " gpus=%s", format_milli(needs[RESOURCE_GPUS]).text);
    }
    if (takes(sim, "resource", 6))
        buffer_printf(text, " resource=licence=%u",
                      needs[RESOURCE_COUNTED] = 1 + sim_below(sim, 2));
    if (takes(sim, "begin", 12))
        buffer_printf(text, " begin=%" PRIu64,
                      sim->now.realtime / USEC_PER_SEC + sim_below(sim, 20));
    if (takes(sim, "gpu-mem", 12))
        buffer_printf(text, " gpu-mem=%uG", 1 + sim_below(sim, 16));
    add_number(sim, text, "time", 5, 1, 20);
    add_number(sim, text, "grace", 5, 0, 3);
    add_number(sim, text, "priority", 5, 0, 3);
    add_number(sim, text, "retries", 4, 1, 3);
    add_number(sim, text, "retry-delay", 4, 0, 2);
    add_number(sim, text, "max-running", 6, 1, 3);
}

static void add_whole_edge(Sim *sim, Draft *draft, EdgeKind kind) {
    static const char *const tests[] = {"started:", "ended:", "done:", "not-done:"};
    Origin *origin = &draft->origin;
    const char *key = edge_keys[kind];
    if (kind == EDGE_WHEN && (origin->needs_one_condition = sim_one_in(sim, 2)))
        key = "when-any";
    for (unsigned i = 0; i < RANGES_PER_EDGE && (i == 0 || sim_one_in(sim, 3)); i++) {
        const Task *task = sim_pick_task(sim);
        if (!task)
            return;
        IdRange *range = &origin->edges[kind][i];
        *range = (IdRange){task_id(task), task_id(task)};
        if (sim_one_in(sim, 3))
            range->last += sim_below(sim, MIN(4, sim->core->next_id - range->first));
        if (i == 0)
            buffer_printf(&draft->text, " %s=%s", key, kind == EDGE_WHEN ? "@" : "");
        if (kind == EDGE_WHEN)
            origin->tests[i] = sim_below(sim, ELEMENTSOF(tests));
        buffer_printf(&draft->text, "%s%s%" PRIu64 "-%" PRIu64, i ? "," : "",
                      kind == EDGE_WHEN ? tests[origin->tests[i]] : "", range->first, range->last);
    }
}

static void add_each_edge(Sim *sim, Draft *draft, EdgeKind kind) {
    Ids *sources = &draft->each[kind - EDGE_AFTER_EACH];
    for (uint32_t left = draft->n_rows; left > 0;) {
        const Task *task = sim_pick_task(sim);
        if (!task) {
            ids_clear(sources);
            return;
        }
        uint32_t n = MIN(left, batch_last(task_batch(task)) - task_id(task) + 1);
        ids_add_range(sources, task_id(task), task_id(task) + n - 1);
        left -= n;
    }
    buffer_printf(&draft->text, " %s=", edge_keys[kind]);
    ids_format(sources, 0, &draft->text);
}

static void add_edges(Sim *sim, Draft *draft) {
    for (EdgeKind kind = 0; kind < EDGE_KIND_COUNT; kind++) {
        if (!takes(sim, edge_keys[kind], 6))
            continue;
        if (kind < EDGE_AFTER_EACH)
            add_whole_edge(sim, draft, kind);
        else
            add_each_edge(sim, draft, kind);
    }
}

static void draft_command(Sim *sim, Draft *draft) {
    Buffer *text = &draft->text;
    *draft = (Draft){.n_rows = 1, .needs[RESOURCE_CPUS] = MILLI};
    buffer_printf(text, "argv=true environ=E=%u", sim_below(sim, 3));
    if (takes(sim, "array", 3)) {
        draft->n_rows =
            1 + sim_below(sim, sim_one_in(sim, sim_uses(sim, "lines") ? 2 : 4) ? 14 : 4);
        buffer_printf(text, " array=1-%" PRIu32, draft->n_rows);
        if (draft->n_rows % 2 == 1)
            buffer_puts(text, " env=SLOT={%}");
    } else if (!add_flag(sim, text, "foreground", 12))
        draft->origin.recurs = add_number(sim, text, "every", 16, 5, 30);

    sim_random_limits(sim, text, draft->needs);
    rules_add_options(sim, text);
    add_edges(sim, draft);
    draft->origin.pure = add_flag(sim, text, "pure", 2);
    draft->origin.detached = add_flag(sim, text, "detach", 6);
    draft->origin.has_failure_limit = add_number(sim, text, "max-failures", 6, 1, 2);
    add_flag(sim, text, "hold", 16);
    if (takes(sim, "writes", 6))
        buffer_puts(text, " writes=out{}");
    /* A notification of keyed rows waits for each, and the model has room for only a few. */
    if (!add_flag(sim, text, "notify", 12) || draft->n_rows <= RANGES_PER_EDGE)
        add_number(sim, text, "key", 8, 1, 3);
    if (takes(sim, "on", 12))
        buffer_puts(text, " on=cluster");
}

static TaskId nth_id(const Ids *ids, uint64_t n) {
    IDS_FOREACH (id, ids)
        if (n-- == 0)
            return id;
    return 0;
}

static void add_notification(Sim *sim, const Ids *ids) {
    Origin origin = {.detached = true, .is_notification = true};
    memcpy(origin.edges[EDGE_AFTER_ANY], ids->ranges, ids->n * sizeof(IdRange));
    model_add(sim, &origin, (uint16_t[4]){0});
}

/* A row whose key found a task makes none. */
static void add_to_model(Sim *sim, Draft *draft, const Ids *ids) {
    uint64_t row = 0;
    IDS_FOREACH (id, ids) {
        for (size_t i = 0; i < ELEMENTSOF(draft->each); i++) {
            TaskId source = nth_id(&draft->each[i], row);
            draft->origin.edges[EDGE_AFTER_EACH + i][0] = (IdRange){source, source};
        }
        if (id == sim->model.end)
            model_add(sim, &draft->origin, draft->needs);
        row++;
    }
    /* If keys found earlier tasks, the notification is a task of the submit that waits for all. */
    if (sim->model.end + 1 == sim->core->next_id && strstr(draft->text.data, "notify"))
        add_notification(sim, ids);
    EXPECT(sim, 0, row == draft->n_rows && sim->model.end == sim->core->next_id);
}

static int stage(Sim *sim, const Caller *caller, Draft *draft, Ids *all) {
    _cleanup_dict_ Dict request = {0};
    _cleanup_ids_ Ids ids = {0};
    Error error;
    rig_options(draft->text.data, &request);
    draft->origin.parent = caller->attempt ? caller->attempt->id : 0;
    draft->origin.parent_attempt = caller->attempt ? caller->attempt->number : 0;

    int r = core_stage(sim->core, caller, &request, &ids, &error);
    sim_trace(sim, "user %u in task %" PRIu64 " stages %s", caller->credentials.uid,
              draft->origin.parent, draft->text.data);
    if (r < 0) {
        sim_trace(sim, "  refused: %s", error.message);
        return r;
    }
    sim_trace_ids(sim, "  as", &ids);
    add_to_model(sim, draft, &ids);
    ids_add_all(all, &ids);
    return 0;
}

static Caller pick_caller(Sim *sim) {
    Attempt *attempt = takes(sim, "children", 2) ? sim_pick_caller(sim) : NULL;
    uid_t uid = FIRST_UID + (sim_uses(sim, "users") ? sim_below(sim, N_USERS) : 0);
    return (Caller){.credentials.uid = attempt ? attempt->uid : uid, .attempt = attempt};
}

static void commit(Sim *sim, const Caller *caller, const Ids *ids) {
    Core *core = sim->core;
    Driver *driver = core_find_driver(core, core->next_driver - 1);
    if (driver && core->n_staged > 0 && sim_one_in(sim, 3)) {
        core_driver_adopt_staged(core, driver);
        TaskId first = core->batches.items[core->batches.n - core->n_staged]->first;
        for (TaskId id = first; id < core->next_id; id++)
            sim->origins[id].driver = driver->id;
    }
    core_commit_staged(core, caller, ids);

    if (takes(sim, "token", 4)) {
        _cleanup_free_ char *token = xasprintf("%" PRIu64, sim->model.n_idempotency_records++);
        idempotency_log_add(core->idempotency_log, FIRST_UID, token, &(Dict){0});
    }
}

static bool has_room(const Sim *sim) {
    return core_n_unfinished(sim->core) < CROWD && sim->model.end < MAX_TASKS / 2;
}

static void submit(Sim *sim, Draft *draft) {
    const Caller caller = pick_caller(sim);
    _cleanup_ids_ Ids ids = {0};
    if (has_room(sim) && stage(sim, &caller, draft, &ids) >= 0) {
        commit(sim, &caller, &ids);
        core_settle(sim->core);
    }
    draft_clear(draft);
}

void step_submit(Sim *sim) {
    Draft draft = {.n_rows = 1};
    if (!has_room(sim))
        return;
    if (takes(sim, "put", 20))
        buffer_puts(&draft.text, "put");
    else
        draft_command(sim, &draft);
    submit(sim, &draft);
}

void step_start_actor(Sim *sim) {
    Draft draft = {
        .n_rows = 1 + sim_below(sim, 3), .origin.is_worker = true, .needs[RESOURCE_CPUS] = MILLI};
    buffer_printf(&draft.text, "argv=worker actor=a%u replicas=%" PRIu32, sim_below(sim, 2),
                  draft.n_rows);
    sim_random_limits(sim, &draft.text, draft.needs);
    add_number(sim, &draft.text, "min-replicas", 2, 0, 2);
    add_number(sim, &draft.text, "idle", 2, 0, 5);
    add_number(sim, &draft.text, "restarts", 2, 0, 2);
    if (sim_uses(sim, "prefetched calls"))
        buffer_puts(&draft.text, " protocol=task");
    submit(sim, &draft);
}

void step_start_pool(Sim *sim) {
    Draft draft = {.n_rows = 1, .origin.is_worker = true, .needs[RESOURCE_CPUS] = MILLI};
    if (sim->seed % 3 != 0) /* its calls and workers leave little room for other tasks */
        return;
    buffer_printf(&draft.text, "argv=worker actor=p%u replicas=1 pool protocol=task idle=%us",
                  sim_below(sim, 2), sim_below(sim, 5));
    add_number(sim, &draft.text, "max-running", 3, 1, 2);
    submit(sim, &draft);
}

/* Some of these options give the call a worker to itself. */
void step_call_pool(Sim *sim) {
    Draft draft = {.n_rows = 1, .origin.is_call = true, .needs[RESOURCE_CPUS] = MILLI};
    buffer_printf(&draft.text, "actor=p%u payload=x", sim_below(sim, 2));
    if (sim_one_in(sim, 2))
        sim_random_limits(sim, &draft.text, draft.needs);
    if (sim_one_in(sim, 4))
        rules_add_options(sim, &draft.text);
    draft.origin.pure = add_flag(sim, &draft.text, "pure", 2);
    draft.origin.temporary = sim->model.end % 4 != 0;
    if (draft.origin.temporary)
        buffer_puts(&draft.text, " temporary");
    add_edges(sim, &draft);
    submit(sim, &draft);
}

/* Plain calls in a row, to a worker whose calls have been brief, so that they are prefetched. */
void step_call_burst(Sim *sim) {
    const Actor *actor = LIST_FIRST(&sim->core->actors, Actor, link);
    if (!actor || actor->on_demand || !actor->pool->tasks[0].attempt)
        return;
    actor->pool->tasks[0].attempt->n_brief_calls = 16;
    const Caller caller = {.credentials.uid = actor->pool->owner->uid};
    _cleanup_free_ char *name = xstrdup(actor->name);
    for (unsigned n = 3; n > 0 && has_room(sim); n--) {
        _cleanup_(draft_clear) Draft draft = {.n_rows = 1, .origin.is_call = true};
        _cleanup_ids_ Ids ids = {0};
        buffer_printf(&draft.text, "actor=%s payload=x", name);
        if (stage(sim, &caller, &draft, &ids) >= 0)
            commit(sim, &caller, &ids);
        core_settle(sim->core);
    }
}

void step_call(Sim *sim) {
    Draft draft = {.n_rows = 1, .origin.is_call = true};
    if (list_is_empty(&sim->core->actors))
        return;
    buffer_printf(&draft.text, "actor=a%u payload=x", sim_below(sim, 2));
    add_number(sim, &draft.text, "worker", 4, 0, 2);
    add_number(sim, &draft.text, "time", 4, 1, 5);
    add_number(sim, &draft.text, "retries", 4, 1, 2);
    draft.origin.pure = add_flag(sim, &draft.text, "pure", 2);
    add_edges(sim, &draft);
    submit(sim, &draft);
}

/* Several submits and a cancel as one request, which leaves nothing if any part is refused. */
void step_apply(Sim *sim) {
    const Caller caller = pick_caller(sim);
    _cleanup_ids_ Ids ids = {0}, victims = {0};
    TaskId first = sim->core->next_id;
    if (!has_room(sim))
        return;
    sim_pick_ids(sim, &victims);

    int r = 0;
    for (unsigned n = 1 + sim_below(sim, 3); n > 0 && r >= 0; n--) {
        _cleanup_(draft_clear) Draft draft;
        draft_command(sim, &draft);
        r = stage(sim, &caller, &draft, &ids);
    }
    if (r < 0 || sim_one_in(sim, 4)) {
        sim_trace(sim, "  all dropped");
        core_drop_staged(sim->core);
        sim->model.end = first;
        EXPECT(sim, first, sim->core->next_id == first);
        return;
    }

    commit(sim, &caller, &ids);
    if (takes(sim, "cancel", 2)) {
        const Cancel cancel = sim_random_cancel(sim);
        sim_cancel(sim, &victims, &cancel);
    }
    core_settle(sim->core);
}
