#include "daemon/core/spec.h"

#include "base/text.h"
#include "daemon/core/ready.h"
#include "daemon/core/task.h"

#define DEFAULT_RETRY_DELAY USEC_PER_SEC
#define DEFAULT_LINGER (2 * USEC_PER_SEC)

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
    uint64_t amount;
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

/* "on" is "local" or the name of another scheduler by now: submit.c has settled "auto". */
static ExecutorKind executor_kind_of(const Dict *options) {
    const char *on = dict_get_string(options, "on");
    if (on && !streq(on, "local"))
        return EXECUTOR_REMOTE;
    if (dict_has(options, "replicas"))
        return EXECUTOR_LOCAL;
    if (dict_has(options, "actor"))
        return EXECUTOR_ACTOR;
    return dict_get_bool(options, "put") ? EXECUTOR_STORED : EXECUTOR_LOCAL;
}

static int read_need(const Machine *machine, const Dict *options, Need *need, Error *error) {
    *need = (Need){.executor_kind = executor_kind_of(options),
                   .time_limit = dict_get_uint(options, "time", 0)};
    if (need->executor_kind == EXECUTOR_LOCAL) {
        need->amounts.of[RESOURCE_CPUS] = dict_get_uint(options, "cpus", MILLI);
        need->amounts.of[RESOURCE_MEMORY] = dict_get_uint(options, "mem", 0);
        need->amounts.of[RESOURCE_GPUS] = dict_get_uint(options, "gpus", 0);
        need->gpu_memory = dict_get_uint(options, "gpu-mem", 0);
    }

    STRING_LIST_FOREACH (item, dict_get_list(options, "resource")) {
        int r = add_counted(machine, item, &need->amounts, error);
        if (r < 0) {
            need->missing = true;
            return r;
        }
    }
    return 0;
}

Need spec_need(const Core *core, const Dict *options) {
    Need need;
    read_need(&core->machine, options, &need, NULL);
    return need;
}

Spec *spec_new(Core *core, Batch *batch, const Dict *options) {
    Spec *spec = xnew(Spec);
    spec->batch = batch;
    spec->number = (uint32_t)batch->specs.n;
    dict_assign(&spec->options, options);
    must(dict_status(&spec->options));
    list_init(&spec->ready);
    list_init(&spec->early);

    options = &spec->options;
    spec->need = spec_need(core, options);
    spec->cpus_capped = dict_get_uint(options, "cpus", 0) > 0;
    spec->pin = dict_get_bool(options, "pin");
    spec->pids = (uint32_t)dict_get_uint(options, "pids", 0);
    spec->priority = (int32_t)dict_get_int(options, "priority", 0);
    spec->retries = (uint32_t)dict_get_uint(options, "retries", 0);
    spec->grace = dict_get_uint(options, "grace", core->policy.default_grace);
    spec->linger =
        dict_get_uint(options, "linger", dict_has(options, "replicas") ? 0 : DEFAULT_LINGER);
    spec->retry_delay = dict_get_uint(options, "retry-delay", DEFAULT_RETRY_DELAY);
    spec->begin = dict_get_uint(options, "begin", 0);
    spec->name = dict_get_string(options, "name");
    spec->group = dict_get_string(options, "group");

    VECTOR_PUSH(&batch->specs, spec);
    return spec;
}

void spec_free(Core *core, Spec *spec) {
    queue_leave(core, spec);
    heap_remove(&core->begin_timers, &spec->begin_node);
    dict_clear(&spec->options);
    free(spec);
}

void specs_resolve_missing(Core *core, Batch *batch) {
    for (size_t i = 0; i < batch->specs.n; i++) {
        Spec *spec = batch->specs.items[i];
        if (!spec->need.missing)
            continue;
        queue_leave(core, spec);
        spec->need = spec_need(core, &spec->options);
        queue_update(core, spec);
    }
}

static int check_shares(const Need *need, const Dict *options, Error *error) {
    uint64_t cpus = need->amounts.of[RESOURCE_CPUS], gpus = need->amounts.of[RESOURCE_GPUS];
    if (need->executor_kind == EXECUTOR_ACTOR && dict_has(options, "resource"))
        return error_set(error, ERROR_INVALID, "a call holds no resources: its worker does");
    if (gpus > MILLI && gpus % MILLI != 0)
        return error_set(
            error, ERROR_INVALID,
            "%s GPUs would split a share over two: ask for whole GPUs, or less than one",
            format_milli(gpus).text);
    if (need->executor_kind == EXECUTOR_LOCAL && dict_get_bool(options, "pin") &&
        (cpus == 0 || cpus % MILLI != 0))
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

    uint64_t largest = 0;
    for (size_t i = 0; i < machine->n_gpus; i++)
        largest = MAX(largest, machine->gpus[i].memory);
    if (largest > 0)
        buffer_printf(out, ", the largest with %s", format_size(largest).text);
    else
        buffer_puts(out, " of unknown memory");
}

static int check_fit(const Machine *machine, const Owner *owner, const Need *need, Error *error) {
    _cleanup_buffer_ Buffer text = {0};
    const Load idle = {0};
    Resource resource = pool_shortage(machine, &idle, need, false);
    bool capped = resource == RESOURCE_COUNT;
    if (capped && (resource = cap_shortage(&owner->cap, &idle.amounts, need)) == RESOURCE_COUNT)
        return 0;

    pool_describe_need(machine, need, resource, &text);
    if (capped) {
        buffer_puts(&text, ", but a user's cap is ");
        pool_describe(machine, resource, owner->cap.of[resource], &text);
    } else {
        buffer_puts(&text, ", but this machine has ");
        describe_machine(machine, need, resource, &text);
    }
    return error_set(error, ERROR_NEVER_FITS, "the task could never start: it needs %s",
                     buffer_string(&text));
}

int spec_check(const Core *core, const Owner *owner, const Dict *options, Error *error) {
    Need need;
    int r = read_need(&core->machine, options, &need, error);
    if (r >= 0)
        r = check_shares(&need, options, error);
    if (r >= 0)
        r = check_fit(&core->machine, owner, &need, error);
    if (r >= 0 && core->policy.check)
        r = core->policy.check(core->policy.userdata, need.executor_kind, options, error);
    return r;
}
