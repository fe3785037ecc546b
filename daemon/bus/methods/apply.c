/* Many changes as one.
 *
 * The steps are first read, some in each turn, and the archived tasks that they name are loaded.
 * Then, in one turn, every step is checked and every submit staged, before anything happens. */

#include <ctype.h>
#include <search.h>

#include "base/text.h"
#include "daemon/bus/audit.h"
#include "daemon/bus/methods/methods.h"
#include "daemon/core/steer.h"
#include "daemon/core/submit.h"
#include "daemon/query/label-index.h"

#define STEPS_PER_TURN 2048
#define LONGEST_READING (20 * USEC_PER_MSEC) /* in one turn */
#define LONGEST_PLANNING (5 * USEC_PER_SEC)
#define MOST_CHANGED 20000000 /* tasks, counted again for each step that changes them */

typedef enum Operation {
    OPERATION_SUBMIT,
    OPERATION_CANCEL,
    OPERATION_SET,
    OPERATION_EXPECT,
    OPERATION_COUNT,
} Operation;

static const char *const operation_names[OPERATION_COUNT + 1] = {"submit", "cancel", "set",
                                                                 "expect"};

static const OptionSet operation_options[OPERATION_COUNT] = {
    [OPERATION_SUBMIT] = {OPTIONS_TASK | OPTIONS_SWEEP, {"op", "label", "environ", "rows-fd"}},
    [OPERATION_CANCEL] = {OPTIONS_SELECT | OPTIONS_CANCEL, {"op"}},
    [OPERATION_SET] = {OPTIONS_SELECT, {"op", "changes"}},
    [OPERATION_EXPECT] = {0, {"op", "ids", "state"}},
};

typedef struct Step {
    Operation operation;
    Dict options;  /* normalized, but for those in `symbolic` */
    Dict symbolic; /* options whose ids have labels, which stand for ids that are not yet known */
    char *label;
    Ids ids;
    Cancel cancel;
    Dict changes;
    PreparedSet prepared;
    uint64_t size; /* what it adds to the call's `state_size` */
} Step;

typedef struct Plan {
    Call *call;
    Step *steps;
    size_t n_steps, n_done; /* the latter in the phase under way */
    DictEntry cursor;       /* in the request's steps */
    Ids last;               /* what "last" meant when the request came */
    Needs needs;
    size_t rows_size; /* of the sweeps whose values came apart from the request */
    void *labels;     /* a tsearch() tree of Step */
    LabelIndex index;
    uint64_t n_changed;
    Debit new_specs; /* those that the sets which have passed their check will make */
} Plan;

static int compare_labels(const void *a, const void *b) {
    return strcmp(((const Step *)a)->label, ((const Step *)b)->label);
}

static void keep_node(_unused_ void *step) {
}

static void plan_clear(Call *call) {
    Plan *plan = call->state;
    tdestroy(plan->labels, keep_node);
    for (size_t i = 0; i < plan->n_steps; i++) {
        free(plan->steps[i].label);
        ids_clear(&plan->steps[i].ids);
        dict_clear(&plan->steps[i].options);
        dict_clear(&plan->steps[i].symbolic);
        dict_clear(&plan->steps[i].changes);
    }
    free(plan->steps);
    ids_clear(&plan->last);
    needs_clear(&plan->needs);
    label_index_clear(&plan->index);
}

static bool is_label(const char *word) {
    return !isdigit((unsigned char)*word) && !streq(word, "last");
}

/* Appends the ids of a string of ids and labels. Without `labels` those are passed over, and
 * counted in the result. */
static int resolve_text(const Plan *plan, const char *text, void *const *labels, Ids *ids) {
    Error *error = &plan->call->error;
    _cleanup_free_ char *copy = xstrdup(text);
    char *rest;
    int n_labels = 0;
    for (char *word = strtok_r(copy, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
        int r =
            is_label(word) ? ids_check_room(ids, error) : ids_parse(ids, word, &plan->last, error);
        if (r < 0)
            return r;
        n_labels += is_label(word);
        if (!is_label(word) || !labels)
            continue;
        Step **found = tfind(&(Step){.label = word}, labels, compare_labels);
        if (!found)
            return error_set(error, ERROR_INVALID, "no earlier step has the label '%s'", word);
        ids_add_all(ids, &(*found)->ids);
    }
    return n_labels;
}

/* Copies a step with its strings of ids parsed, but sets those aside that have labels. */
static int set_labels_aside(Plan *plan, Step *step, const Dict *raw, Dict *out) {
    DICT_FOREACH (entry, raw) {
        const Option *option =
            entry.type == DICT_TEXT || entry.type == DICT_BYTES ? option_find(entry.key) : NULL;
        if (!option || option->type != OPTION_IDS || entry.size == 0) {
            dict_add(out, &entry);
            continue;
        }
        _cleanup_ids_ Ids ids = {0};
        int r = resolve_text(plan, entry.value, NULL, &ids);
        if (r < 0)
            return r;
        dict_add_ids(out, entry.key, &ids);
        if (r > 0)
            dict_add(&step->symbolic, &entry);
    }
    return 0;
}

static int resolve_labels(const Plan *plan, Step *step) {
    DICT_FOREACH (entry, &step->symbolic) {
        _cleanup_ids_ Ids ids = {0};
        _cleanup_dict_ Dict value = {0};
        DictEntry resolved;
        int r = resolve_text(plan, entry.value, &plan->labels, &ids);
        if (r < 0)
            return r;
        dict_add_ids(&value, entry.key, &ids);
        dict_remove(&step->options, entry.key);
        must(dict_find(&value, entry.key, &resolved) ? 0 : -ENOMEM);
        r = option_normalize(option_find(entry.key), &resolved, NULL, &step->options,
                             &plan->call->error);
        if (r < 0)
            return r;
    }
    return 0;
}

static int add_label(Plan *plan, Step *step, Error *error) {
    const char *label = step->label;
    if (!is_label(label) || strpbrk(label, ", "))
        return error_set(error, ERROR_INVALID,
                         "the label '%s' could be read as ids: begin with a letter, and use no "
                         "comma or space",
                         label);
    Step **found = tsearch(step, &plan->labels, compare_labels);
    if (!found)
        out_of_memory();
    return *found == step ? 0
                          : error_set(error, ERROR_INVALID, "two steps have the label '%s'", label);
}

static int plan_submit(Plan *plan, Step *step, Dict *options) {
    static const char *const inherited[] = {"environ", "cwd", "folder", "umask"};
    Call *call = plan->call;
    DictEntry entry;
    for (size_t i = 0; i < ELEMENTSOF(inherited) && !dict_has(options, "actor"); i++)
        if (!dict_has(options, inherited[i]) && dict_find(&call->request, inherited[i], &entry))
            dict_add(options, &entry);

    /* The first submit asks for the room that all the steps take. */
    int r = call->ids.n > 0
                ? 0
                : store_check_room(call->server->with.store,
                                   call->request.bytes.size + plan->rows_size, &call->error);
    if (r < 0 || (r = submit_stage(call, options, &step->ids)) < 0)
        return r;
    ids_add_all(&call->ids, &step->ids);
    return step->label ? add_label(plan, step, &call->error) : 0;
}

static int plan_expect(Call *call, Step *step, const Dict *options) {
    const char *wanted = dict_get_string(options, "state");
    dict_get_ids(options, "ids", &step->ids);
    if (!wanted || step->ids.n == 0)
        return error_set(&call->error, ERROR_INVALID, "an expectation needs 'ids' and 'state'");

    unsigned states;
    int r;
    if ((r = parse_states(wanted, &states, &call->error)) < 0 ||
        (r = select_require_all(call->core, &step->ids, &call->error)) < 0)
        return r;
    TASK_FOREACH (task, call->core, &step->ids)
        if (!(states >> task->state & 1))
            return error_set(&call->error, ERROR_CONFLICT,
                             "task %" PRIu64 " is %s, not %s, so nothing was changed",
                             task_id(task), state_names[task->state], wanted);
    return 0;
}

static int check_named(Call *call, const Selector *selector, const Dict *options,
                       const Ids *matches) {
    _cleanup_(census_clear) Census census;
    _cleanup_ids_ Ids given = {0};
    dict_get_ids(options, "ids", &given);
    census_init(&census, selector, &given, matches, false);
    SPAN_FOREACH (span, call->core, &census.open)
        census_add(&census, selector, &span);
    return census_check(&census, call->core, selector, &given, matches, &call->error);
}

static int plan_change(Plan *plan, Step *step, const Dict *options) {
    _cleanup_(selector_clear) Selector selector = {0};
    Call *call = plan->call;
    Error *error = &call->error;
    int r = selector_init(&selector, call->core, &call->caller, options, SELECT_TO_CHANGE, error);
    if (r < 0)
        return r;
    selector_only_unfinished(&selector);
    label_index_select(&plan->index, call->core, &selector, &step->ids);
    r = check_named(call, &selector, options, &step->ids);
    if (r < 0 || step->operation == OPERATION_CANCEL)
        return r;
    r = core_set_check(call->core, &step->ids, &step->changes, &step->prepared, error);
    debit_add(&plan->new_specs, &call->peer->owner->ledger, QUOTA_MEMORY, step->prepared.new_bytes);
    return r ?: oversight_check_set(call->core, &call->caller, &step->ids, &step->changes, error);
}

/* Charges the call for what a step keeps. */
static int check_size(Call *call, Step *step) {
    call->state_size -= step->size;
    step->size = step->options.bytes.size + step->symbolic.bytes.size + step->changes.bytes.size +
                 step->ids.n * sizeof(IdRange);
    call->state_size += step->size;
    return call_check_size(call, 0);
}

/* The steps are planned and carried out in one turn, during which no other user is served. */
static int check_effort(Plan *plan, const Step *step, usec_t began) {
    Call *call = plan->call;
    if (step->operation == OPERATION_CANCEL || step->operation == OPERATION_SET)
        plan->n_changed += ids_count(&step->ids);
    if (!call->server->with.shared ||
        (plan->n_changed <= MOST_CHANGED && clock_now(CLOCK_MONOTONIC) - began <= LONGEST_PLANNING))
        return 0;
    return error_set(&call->error, ERROR_LIMIT,
                     "the steps so far would hold up the shared scheduler: the limit is %d changes "
                     "of a task, and %s to check them\nsplit the request, or select fewer tasks",
                     MOST_CHANGED, format_duration(LONGEST_PLANNING).text);
}

static int plan_step(Plan *plan, Step *step) {
    int r = resolve_labels(plan, step);
    _cleanup_dict_ Dict options = TAKE(step->options, (Dict){0});
    if (r < 0)
        return r;
    if (step->operation == OPERATION_SUBMIT)
        return plan_submit(plan, step, &options);
    if (step->operation == OPERATION_EXPECT)
        return plan_expect(plan->call, step, &options);
    return plan_change(plan, step, &options);
}

/* A cancel or a set does nothing to an archived task, but one that it names alone must exist. */
static void add_named(Plan *plan, const Step *step) {
    _cleanup_ids_ Ids ids = {0};
    dict_get_ids(&step->options, "ids", &ids);
    for (const IdRange *range = ids.ranges; range && range < ids.ranges + ids.n; range++)
        if (step->operation == OPERATION_EXPECT || range->first == range->last)
            ids_add_range(&plan->needs.ids, range->first, range->last);
}

static int read_set(Call *call, Step *step) {
    int r = changes_from_request(&step->options, &step->changes, &call->error);
    _cleanup_ids_ Ids ids = {0};
    dict_get_ids(&step->options, "ids", &ids);
    const Task *task = ids.n > 0 ? core_find(call->core, ids.ranges[0].first) : NULL;
    if (r >= 0 && task && task_batch(task)->owner->uid == call->caller.credentials.uid &&
        !dict_get_bool(&call->request, "dry-run"))
        core_prepare_set(call->core, task_id(task), &step->changes, &step->prepared);
    return r;
}

/* Does all for a step that does not depend on the state of any task. */
static int read_step(Plan *plan, Step *step, const Dict *raw) {
    Call *call = plan->call;
    Error *error = &call->error;
    const char *name = dict_get_string(raw, "op");
    int index = name ? text_index(operation_names, name) : OPERATION_SUBMIT;
    if (index < 0)
        return error_set(error, ERROR_INVALID,
                         "'%s' is not an operation: use submit, cancel, set or expect", name);
    step->operation = index;

    _cleanup_dict_ Dict parsed = {0};
    Dict *options = &step->options;
    int r;
    if ((r = set_labels_aside(plan, step, raw, &parsed)) < 0 ||
        (r = options_normalize(&operation_options[index], &parsed, NULL, options, error)) < 0)
        return r;
    add_named(plan, step);
    if (step->operation == OPERATION_CANCEL)
        return cancel_from_request(call, options, &step->cancel);
    if (step->operation != OPERATION_SUBMIT)
        return step->operation == OPERATION_SET ? read_set(call, step) : 0;

    if (dict_get_bool(options, "foreground"))
        return error_set(error, ERROR_INVALID, "a step cannot run in the foreground");
    const char *label = dict_get_string(options, "label");
    step->label = label ? xstrdup(label) : NULL;
    size_t size = options->bytes.size;
    r = submit_prepare(call, options, &plan->needs);
    plan->rows_size += options->bytes.size - size;
    return r;
}

static void carry_out(const Plan *plan, Driver *driver) {
    Core *core = plan->call->core;
    submit_commit(plan->call, driver, &plan->call->ids);
    for (size_t i = 0; i < plan->n_steps; i++) {
        const Step *step = &plan->steps[i];
        _cleanup_ids_ Ids changed = {0};
        if (step->operation == OPERATION_CANCEL) {
            audit_cancel(plan->call, &step->ids, &step->cancel);
            cancel_tasks(core, &step->ids, &step->cancel, NULL);
        } else if (step->operation == OPERATION_SET) {
            core_set(core, &step->ids, &step->changes, &step->prepared, &changed);
            audit_tasks(plan->call, &changed, (AuditEntry){"set", .changes = &step->changes});
        }
    }
    core_settle(core);
}

static int describe_steps(Call *call) {
    const Plan *plan = call->state;
    _cleanup_dict_ Dict steps = {0};
    for (const Step *step = plan->steps; step < plan->steps + plan->n_steps; step++) {
        _cleanup_dict_ Dict item = {0};
        dict_add_text(&item, "op", operation_names[step->operation]);
        dict_add_ids(&item, "ids", &step->ids);
        dict_add_text(&item, "label", step->label);
        dict_push(&steps, &item);
    }
    dict_add_array(&call->reply, "steps", &steps);
    return CALL_DONE;
}

/* A repeated request says its operations and labels again, so the idempotency record has only the
 * steps' ids, in "runs" of steps that have equally many. For many one-off submits that is a few
 * bytes. */
static void record_steps(Call *call, const Plan *plan) {
    _cleanup_dict_ Dict runs = {0};
    for (const Step *step = plan->steps, *end = step + plan->n_steps; step < end;) {
        _cleanup_dict_ Dict run = {0};
        _cleanup_ids_ Ids ids = {0};
        const Step *first = step;
        uint64_t each = ids_count(&step->ids);
        for (; step < end && ids_count(&step->ids) == each; step++)
            ids_add_all(&ids, &step->ids);
        dict_add_uint(&run, "steps", (uint64_t)(step - first));
        dict_add_ids(&run, "ids", &ids);
        dict_push(&runs, &run);
    }
    dict_add_array(&call->reply, "runs", &runs);
    call_record_reply(call);
    dict_remove(&call->reply, "runs");
}

static void replay_run(Plan *plan, const Dict *run) {
    _cleanup_ids_ Ids ids = {0};
    dict_get_ids(run, "ids", &ids);
    uint64_t n_steps = MIN(dict_get_uint(run, "steps", 0), plan->n_steps - plan->n_done);
    uint64_t each = n_steps > 0 ? ids_count(&ids) / n_steps : 0;
    for (IdRange *range = ids.ranges; n_steps > 0; n_steps--, plan->n_done++)
        for (uint64_t left = each; left > 0;) {
            IdRange part = range_take(*range, left, false);
            ids_add_range(&plan->steps[plan->n_done].ids, part.first, part.last);
            left -= range_size(part);
            range->first = part.last + 1;
            range += range->first > range->last;
        }
}

/* Answers from the idempotency record, which call_is_repeat() has made the reply. */
static int replay_steps(Call *call, Plan *plan) {
    if (!dict_has(&call->reply, "runs")) /* release 0.1.0 recorded the whole reply */
        return CALL_DONE;
    const Dict runs = dict_get_dict(&call->reply, "runs");
    DICT_FOREACH (entry, &runs) {
        const Dict run = dict_entry_dict(&entry);
        replay_run(plan, &run);
    }
    dict_remove(&call->reply, "runs");
    return describe_steps(call);
}

static int fail_step(Call *call, size_t index, int r) {
    error_prefix(&call->error, "step %zu: ", index + 1);
    return r;
}

static int apply_steps(Call *call) {
    Plan *plan = call->state;
    plan->n_done = 0;
    if (call_is_repeat(call))
        return replay_steps(call, plan);

    Driver *driver;
    int r = submit_find_driver(call, &driver);
    if (r < 0)
        return r;
    usec_t began = clock_now(CLOCK_MONOTONIC);
    for (size_t i = 0; r >= 0 && i < plan->n_steps; i++) {
        Step *step = &plan->steps[i];
        if ((r = plan_step(plan, step)) < 0 || (r = check_effort(plan, step, began)) < 0 ||
            (r = check_size(call, step)) < 0)
            fail_step(call, i, r);
    }
    debit_clear(&plan->new_specs);
    if (r < 0 || dict_get_bool(&call->request, "dry-run"))
        core_drop_staged(call->core);
    else {
        carry_out(plan, driver);
        record_steps(call, plan);
    }
    return r < 0 ? r : describe_steps(call);
}

static int read_steps(Call *call) {
    Plan *plan = call->state;
    const Dict steps = dict_get_dict(&call->request, "steps");
    usec_t until = clock_now(CLOCK_MONOTONIC) + LONGEST_READING;
    for (size_t n = 0; plan->n_done < plan->n_steps; n++, plan->n_done++) {
        if (n == STEPS_PER_TURN || (n > 0 && clock_now(CLOCK_MONOTONIC) > until))
            return call_yield(call, read_steps);
        dict_next(&steps, &plan->cursor);
        const Dict step = dict_entry_dict(&plan->cursor);
        Step *read = &plan->steps[plan->n_done];
        int r = read_step(plan, read, &step) ?: check_size(call, read);
        if (r < 0)
            return fail_step(call, plan->n_done, r);
    }
    return call_load(call, &plan->needs, apply_steps);
}

int method_apply(Call *call) {
    Dict steps = dict_get_dict(&call->request, "steps");
    size_t n = 0;
    DICT_FOREACH (entry, &steps)
        n++;
    if (n > LIMIT_REQUEST_STEPS)
        return error_set(&call->error, ERROR_LIMIT, "%zu steps are too many: the limit is %d", n,
                         LIMIT_REQUEST_STEPS);

    call->state_size = n * sizeof(Step);
    int r = call_check_size(call, 0);
    if (r < 0)
        return r;
    Plan *plan = call_new_state(call, sizeof(Plan), plan_clear);
    *plan = (Plan){.call = call, .steps = xcalloc(n, sizeof(Step)), .n_steps = n};
    ids_add_all(&plan->last, core_last_submit(call->core, &call->caller));
    return read_steps(call);
}
