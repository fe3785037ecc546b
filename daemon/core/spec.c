#include "daemon/core/spec.h"

#include "base/text.h"
#include "daemon/core/admission.h"
#include "daemon/core/claims.h"
#include "daemon/core/pool-call.h"
#include "daemon/core/profiles.h"
#include "daemon/core/ready.h"
#include "daemon/core/task.h"
#include "daemon/sched/bookings.h"
#include "daemon/sched/caps.h"
#include "daemon/sched/gpu-model.h"

/* Between two longer lists of variables, a repeated name is not looked for: its last value counts.
 */
#define MOST_BYTES_MERGED 256

int parse_counted(const char *text, char **ret_name, uint64_t *ret_amount, Error *error) {
    const char *equals = strchrnul(text, '=');
    int64_t amount = 1;
    if (equals == text || (*equals && parse_integer(equals + 1, &amount, NULL) < 0) || amount < 0 ||
        amount > INT32_MAX)
        return error_set(error, ERROR_INVALID, "'%s' is not a resource such as licence=2", text);
    *ret_name = xasprintf("%.*s", (int)(equals - text), text);
    *ret_amount = (uint64_t)amount;
    return 0;
}

static int add_counted(const Machine *machine, const char *text, Amounts *amounts, Error *error) {
    _cleanup_free_ char *name = NULL;
    uint64_t amount = 0;
    int r = parse_counted(text, &name, &amount, error);
    if (r < 0)
        return r;

    int index = text_index(machine->counted, name);
    if (index < 0)
        return error_set(error, ERROR_NEVER_FITS,
                         "there is no resource '%s'\n"
                         "say how many there are: cgsched start --resource %s=N",
                         name, name);
    amounts->of[RESOURCE_COUNTED + index] += amount;
    return 0;
}

static int add_resources(const Machine *machine, const Spec *spec, Amounts *amounts, Error *error) {
    STRING_LIST_FOREACH (item, spec->resource) {
        int r = add_counted(machine, item, amounts, error);
        if (r < 0)
            return r;
    }
    return 0;
}

static void read_need(const Machine *machine, Spec *spec) {
    Need *need = &spec->need;
    *need = (Need){.executor_kind = need->executor_kind,
                   .time_limit = spec->time,
                   .duration = spec->time ?: USEC_INFINITY};
    if (spec_holds_resources(spec)) {
        need->amounts.of[RESOURCE_CPUS] = spec->cpus;
        need->amounts.of[RESOURCE_MEMORY] = spec->mem;
        need->amounts.of[RESOURCE_GPUS] = spec->gpus;
        need->gpu_memory = spec->gpu_mem;
        if (need_wants_gpu(need))
            need->unfit_gpus = gpus_not_of_model(machine, spec->gpu_model);
    }
    need->missing = add_resources(machine, spec, &need->amounts, NULL) < 0;
}

void spec_init(Spec *spec, const Core *core, const Dict *options) {
    spec_parse(spec, options);
    if (!spec_has(spec, grace))
        spec->grace = core->policy.default_grace;
    spec->queue = core_find_queue(core, spec_queue_name(spec));
    read_need(&core->machine, spec);
}

Spec *spec_new(Core *core, Batch *batch, const Dict *options) {
    Dict copy = {0};
    dict_assign(&copy, options);
    must(dict_status(&copy));

    Spec *spec = xnew(Spec);
    spec_init(spec, core, &copy);
    spec->batch = batch;
    spec->number = (uint32_t)batch->specs.n;
    list_init(&spec->ready);
    list_init(&spec->early);
    VECTOR_PUSH(&batch->specs, spec);
    return spec;
}

int check_assignments(const char *key, StringList assignments, Error *error) {
    STRING_LIST_FOREACH (item, assignments)
        if (*item == '=' || !strchr(item, '='))
            return error_set(error, ERROR_INVALID, "%s: '%s' is not NAME=VALUE", key, item);
    return 0;
}

static bool assigns(StringList assignments, const char *variable) {
    STRING_LIST_FOREACH (other, assignments)
        if (strncmp(other, variable, strcspn(variable, "=") + 1) == 0)
            return true;
    return false;
}

/* A change of "env" leaves the task's other variables. */
static void merge_variables(StringList old, StringList changes, Dict *options) {
    _cleanup_buffer_ Buffer all = {0};
    bool is_small = old.size <= MOST_BYTES_MERGED || changes.size <= MOST_BYTES_MERGED;
    STRING_LIST_FOREACH (variable, old)
        if (!is_small || !assigns(changes, variable))
            string_list_add(&all, variable);
    buffer_append(&all, changes.data ?: "", changes.size);
    must(buffer_status(&all));
    dict_remove(options, "env");
    dict_add_list(options, "env", string_list_of(&all));
}

void spec_changed_options(const Core *core, const Spec *spec, const Dict *changes, Dict *options) {
    dict_assign(options, &spec->options);
    /* A new --mem replaces all of the old one. */
    bool sets_memory = dict_has(changes, "mem") || dict_get_bool(changes, "mem-auto");
    if (sets_memory) {
        dict_remove(options, "mem");
        dict_remove(options, "mem-auto");
        dict_remove(options, "mem-floor");
    }
    if (dict_has(changes, "gpu-mem") || dict_get_bool(changes, "gpu-mem-auto") ||
        (spec->gpu_mem_auto && dict_get_uint(changes, "gpus", 0) >= MILLI)) {
        dict_remove(options, "gpu-mem");
        dict_remove(options, "gpu-mem-auto");
        dict_remove(options, "gpu-mem-floor");
    }
    if (dict_has(changes, "begin"))
        dict_remove(options, "begin-shift");
    dict_update(options, changes);
    if (dict_has(changes, "env"))
        merge_variables(spec->env, dict_get_list(changes, "env"), options);
    admission_add_gpu_memory(core, options);
    if (sets_memory && !dict_has(changes, "queue"))
        admission_add_memory(core, spec->batch->owner, spec->queue, options);
    if (dict_has(changes, "queue"))
        admission_add_defaults(core, spec->batch->owner, options);
    else if (dict_has(changes, "grace") || dict_has(changes, "linger"))
        admission_bound_grace(spec->queue, options);
    must(dict_status(options));
}

void spec_free(Core *core, Spec *spec) {
    claims_drop(core, spec);
    runqueue_leave(core, spec);
    profile_unref(core, spec->profile);
    heap_remove(&core->begin_timers, &spec->begin_node);
    dict_clear(&spec->options);
    free(spec);
}

void specs_update_grace(const Core *core, Batch *batch) {
    for (size_t i = 0; i < batch->specs.n; i++)
        if (!spec_has(batch->specs.items[i], grace))
            batch->specs.items[i]->grace = core->policy.default_grace;
}

void specs_resolve_missing(Core *core, Batch *batch) {
    for (size_t i = 0; i < batch->specs.n; i++) {
        Spec *spec = batch->specs.items[i];
        if (!spec->need.missing)
            continue;
        runqueue_leave(core, spec);
        read_need(&core->machine, spec);
        runqueue_update(core, spec);
    }
}

static int check_shares(const Spec *spec, Error *error) {
    const Need *need = &spec->need;
    uint64_t cpus = need->amounts.of[RESOURCE_CPUS], gpus = need->amounts.of[RESOURCE_GPUS];
    if (need->executor_kind == EXECUTOR_ACTOR && spec->resource.data)
        return error_set(error, ERROR_INVALID, "a call holds no resources: its worker does");
    const char *key = need->executor_kind == EXECUTOR_WARM ? pool_call_find_unshared(spec) : NULL;
    if (key)
        return error_set(error, ERROR_INVALID,
                         "with this '%s' the call would need a worker of its own\n"
                         "cancel it, and call again with that option",
                         key);
    if (spec->mem_auto && spec->mem == 0 && need->executor_kind == EXECUTOR_LOCAL)
        return error_set(error, ERROR_INVALID, "--mem auto cannot have a maximum of 0");
    if (spec->gpu_mem_auto && gpus >= MILLI)
        return error_set(error, ERROR_INVALID,
                         "--gpu-mem auto learns a share of one GPU\nleave out --gpus");
    if (spec->gpu_mem_auto && spec->gpu_mem == 0 && need->executor_kind == EXECUTOR_LOCAL)
        return error_set(error, ERROR_NEVER_FITS,
                         "--gpu-mem auto needs a GPU whose memory is known\nsee which there are: "
                         "cgsched resources");
    if (gpus > MILLI && gpus % MILLI != 0)
        return error_set(
            error, ERROR_INVALID,
            "%s GPUs would split a share over two: ask for whole GPUs, or less than one",
            format_milli(gpus).text);
    if (need->executor_kind == EXECUTOR_LOCAL && spec->pin && (cpus == 0 || cpus % MILLI != 0))
        return error_set(error, ERROR_INVALID,
                         "only whole cores can be pinned, not %s: give --cpus a whole number",
                         format_milli(cpus).text);
    return 0;
}

static void describe_machine(const Machine *machine, const Need *need, Resource resource,
                             Buffer *out) {
    pool_describe(machine, resource, machine->total.of[resource], out);
    if (resource != RESOURCE_GPUS || need->gpu_memory == 0 || machine->n_gpus == 0)
        return;

    uint64_t largest = pool_largest_gpu(machine, 0);
    if (largest > 0)
        buffer_printf(out, ", the largest with %s", format_size(largest).text);
    else
        buffer_puts(out, " of unknown memory");
}

/* A drained GPU is expected back. */
static Resource machine_shortage(const Machine *machine, const Need *need) {
    if (!need_wants_gpu(need))
        return pool_shortage(machine, &(Load){0}, need, false);
    Machine whole = *machine;
    for (size_t i = 0; i < whole.n_gpus; i++)
        whole.gpus[i].drained = false;
    return pool_shortage(&whole, &(Load){0}, need, false);
}

/* The resources for which a task may pass its owner's caps: by borrowing, or within a booking. */
static unsigned beyond_caps(const Core *core, const Owner *owner, const Spec *spec) {
    PreemptMode mode = spec_preempt_mode(spec);
    bool may_pass = mode != PREEMPT_NEVER;
    for (size_t i = 0; i < core->bookings.n; i++)
        may_pass |= booking_has_room(core, owner->uid, core->bookings.items[i].from, &(Amounts){0},
                                     &spec->need);
    return may_pass ? borrowable(mode) : 0;
}

static int refuse_model(const Machine *machine, const Spec *spec, Error *error) {
    _cleanup_buffer_ Buffer wanted = {0}, models = {0};
    pool_describe_need(machine, &spec->need, RESOURCE_GPUS, &wanted);
    gpus_list_models(machine, &models);
    return error_set(error, ERROR_NEVER_FITS,
                     "the task could never start: it needs %s of the model '%s', of which this "
                     "machine has %zu\nits models are: %s",
                     buffer_string(&wanted), spec->gpu_model,
                     machine->n_gpus - (size_t)__builtin_popcountll(spec->need.unfit_gpus),
                     buffer_string(&models));
}

static int check_fit(const Core *core, Owner *owner, const Spec *spec, Error *error) {
    const Machine *machine = &core->machine;
    const Need *need = &spec->need;
    _cleanup_buffer_ Buffer text = {0};
    Grant wanted = {need->amounts, .borrowed = beyond_caps(core, owner, spec)};
    wanted.amounts.of[RESOURCE_GPUS] = pool_least_gpus(machine, need);
    Resource resource = machine_shortage(machine, need);
    CapShortage capped = caps_shortage(owner, spec->queue, &wanted, BASIS_NOTHING);

    if (resource == RESOURCE_GPUS && machine->gpu_fault)
        return error_set(error, ERROR_NEVER_FITS,
                         "the task needs a GPU that is missing for now: %s", machine->gpu_fault);
    if (resource == RESOURCE_GPUS && need->unfit_gpus != 0)
        return refuse_model(machine, spec, error);
    if (resource != RESOURCE_COUNT) {
        pool_describe_need(machine, need, resource, &text);
        buffer_puts(&text, ", but this machine has ");
        describe_machine(machine, need, resource, &text);
    } else if (capped.cap) {
        pool_describe_need(machine, need, capped.resource, &text);
        if (capped.cap->kind == CAP_USER)
            buffer_puts(&text, ", but a user's cap is ");
        else
            buffer_printf(&text, ", but the cap of %s '%s' is ",
                          capped.cap->kind == CAP_GROUP ? "group" : "queue", capped.cap->name);
        cap_describe_limit(machine, capped, &text);
    } else
        return 0;
    return error_set(error, ERROR_NEVER_FITS, "the task could never start: it needs %s",
                     buffer_string(&text));
}

static int refuse_queue(const Core *core, const char *name, Error *error) {
    _cleanup_buffer_ Buffer names = {0};
    for (size_t i = 0; i < core->queues.n; i++)
        if (core->queues.items[i]->is_defined)
            buffer_printf(&names, "%s%s", i > 0 ? ", " : "", core->queues.items[i]->name);
    return error_set(error, ERROR_INVALID,
                     "there is no queue '%s'\nthe queues are: %s; a section [queue.NAME] in the "
                     "settings makes another",
                     name, buffer_string(&names));
}

/* NOLINTBEGIN(misc-no-recursion): a run does not recur */
static int check_run(const Core *core, Owner *owner, const Spec *series, Error *error) {
    _cleanup_dict_ Dict options = {0};
    dict_assign(&options, &series->options);
    dict_remove(&options, "every");
    admission_add_defaults(core, owner, &options);
    must(dict_status(&options));
    return spec_check(core, owner, &options, error);
}

int spec_validate(const Core *core, Owner *owner, const Spec *spec, Error *error) {
    if (!spec->queue || !spec->queue->is_defined)
        return refuse_queue(core, spec_queue_name(spec), error);
    if (spec->every > 0)
        return check_run(core, owner, spec, error);
    int r = spec->need.missing ? add_resources(&core->machine, spec, &(Amounts){0}, error) : 0;
    if (r >= 0)
        r = check_shares(spec, error);
    if (r >= 0 && !spec_is_worker_pool(spec))
        r = check_fit(core, owner, spec, error);
    if (r >= 0 && core->policy.check)
        r = core->policy.check(core->policy.userdata, spec, error);
    return r;
}

int spec_check(const Core *core, Owner *owner, const Dict *options, Error *error) {
    Spec spec;
    spec_init(&spec, core, options);
    return spec_validate(core, owner, &spec, error);
}
/* NOLINTEND(misc-no-recursion) */
