/* Many changes as one. Every step is checked, and every submit staged, before anything happens. */

#include <ctype.h>
#include <search.h>

#include "base/text.h"
#include "daemon/bus/methods/methods.h"
#include "daemon/core/steer.h"
#include "daemon/core/submit.h"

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
    char *label;
    Ids ids;
    Cancel cancel;
    Dict changes;
} Step;

typedef struct Plan {
    Call *call;
    Step *steps;
    size_t n_steps;
    void *labels; /* a tsearch() tree of Step */
} Plan;

static int compare_labels(const void *a, const void *b) {
    return strcmp(((const Step *)a)->label, ((const Step *)b)->label);
}

static void keep_node(_unused_ void *step) {
}

static void plan_clear(Plan *plan) {
    core_drop_staged(plan->call->core);
    tdestroy(plan->labels, keep_node);
    for (size_t i = 0; i < plan->n_steps; i++) {
        free(plan->steps[i].label);
        ids_clear(&plan->steps[i].ids);
        dict_clear(&plan->steps[i].changes);
    }
    free(plan->steps);
}

static int resolve_word(const Plan *plan, char *word, Ids *ids, Error *error) {
    Step **found = tfind(&(Step){.label = word}, &plan->labels, compare_labels);
    if (found) {
        ids_add_all(ids, &(*found)->ids);
        return 0;
    }
    if (!isdigit((unsigned char)*word) && !streq(word, "last"))
        return error_set(error, ERROR_INVALID, "no earlier step has the label '%s'", word);
    return ids_parse(ids, word, core_last_submit(plan->call->core, &plan->call->caller), error);
}

/* Copies a step, with the labels in its strings of ids replaced. */
static int resolve_labels(const Plan *plan, const Dict *step, Dict *out, Error *error) {
    DICT_FOREACH (entry, step) {
        const Option *option = option_find(entry.key);
        if (!option || option->type != OPTION_IDS || entry.size == 0 ||
            (entry.type != DICT_TEXT && entry.type != DICT_BYTES)) {
            dict_add(out, &entry);
            continue;
        }

        _cleanup_ids_ Ids ids = {0};
        _cleanup_free_ char *text = xstrdup(entry.value);
        char *rest;
        for (char *word = strtok_r(text, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
            int r = resolve_word(plan, word, &ids, error);
            if (r < 0)
                return r;
        }
        dict_add_ids(out, entry.key, &ids);
    }
    return 0;
}

static int add_label(Plan *plan, Step *step, const char *label, Error *error) {
    if (isdigit((unsigned char)*label) || streq(label, "last") || strpbrk(label, ", "))
        return error_set(error, ERROR_INVALID,
                         "the label '%s' could be read as ids: begin with a letter, and use no "
                         "comma or space",
                         label);
    step->label = xstrdup(label);
    Step **found = tsearch(step, &plan->labels, compare_labels);
    if (!found)
        out_of_memory();
    return *found == step ? 0
                          : error_set(error, ERROR_INVALID, "two steps have the label '%s'", label);
}

static int plan_submit(Plan *plan, Step *step, Dict *options) {
    static const char *const inherited[] = {"environ", "cwd", "folder", "umask"};
    Call *call = plan->call;
    if (dict_get_bool(options, "foreground"))
        return error_set(&call->error, ERROR_INVALID, "a step cannot run in the foreground");

    DictEntry entry;
    for (size_t i = 0; i < ELEMENTSOF(inherited) && !dict_has(options, "actor"); i++)
        if (!dict_has(options, inherited[i]) && dict_find(&call->request, inherited[i], &entry))
            dict_add(options, &entry);

    int r = submit_stage(call, options, &step->ids);
    if (r < 0)
        return r;
    ids_add_all(&call->ids, &step->ids);
    const char *label = dict_get_string(options, "label");
    return label ? add_label(plan, step, label, &call->error) : 0;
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

static int plan_change(Call *call, Step *step, const Dict *options) {
    _cleanup_(selector_clear) Selector selector = {0};
    Error *error = &call->error;
    int r = selector_init(&selector, call->core, &call->caller, options, SELECT_TO_CHANGE, error);
    if (r < 0)
        return r;
    selector_only_unfinished(&selector);
    core_select(call->core, &selector, &step->ids);

    if (step->operation == OPERATION_CANCEL)
        return cancel_from_request(options, &step->cancel, error);
    r = changes_from_request(options, &step->changes, error);
    return r < 0 ? r : core_set_check(call->core, &step->ids, &step->changes, error);
}

static int plan_step(Plan *plan, Step *step, const Dict *raw) {
    _cleanup_dict_ Dict resolved = {0}, options = {0};
    Call *call = plan->call;
    const char *name = dict_get_string(raw, "op");
    int index = name ? text_index(operation_names, name) : OPERATION_SUBMIT;
    if (index < 0)
        return error_set(&call->error, ERROR_INVALID,
                         "'%s' is not an operation: use submit, cancel, set or expect", name);
    step->operation = index;

    int r;
    if ((r = resolve_labels(plan, raw, &resolved, &call->error)) < 0 ||
        (r = options_normalize(&operation_options[index], &resolved, NULL, &options,
                               &call->error)) < 0)
        return r;
    if (step->operation == OPERATION_SUBMIT)
        return plan_submit(plan, step, &options);
    if (step->operation == OPERATION_EXPECT)
        return plan_expect(call, step, &options);
    return plan_change(call, step, &options);
}

static void carry_out(const Plan *plan, Driver *driver) {
    Core *core = plan->call->core;
    submit_commit(plan->call, driver, &plan->call->ids);
    for (size_t i = 0; i < plan->n_steps; i++) {
        const Step *step = &plan->steps[i];
        _cleanup_ids_ Ids changed = {0};
        if (step->operation == OPERATION_CANCEL)
            cancel_tasks(core, &step->ids, &step->cancel, NULL);
        else if (step->operation == OPERATION_SET)
            core_set(core, &step->ids, &step->changes, &changed);
    }
    core_settle(core);
}

static void describe_steps(const Plan *plan, Dict *reply) {
    _cleanup_dict_ Dict steps = {0};
    for (size_t i = 0; i < plan->n_steps; i++) {
        _cleanup_dict_ Dict step = {0};
        dict_add_text(&step, "op", operation_names[plan->steps[i].operation]);
        dict_add_ids(&step, "ids", &plan->steps[i].ids);
        dict_add_text(&step, "label", plan->steps[i].label);
        dict_push(&steps, &step);
    }
    dict_add_array(reply, "steps", &steps);
}

int method_apply(Call *call) {
    if (call_is_repeat(call))
        return CALL_DONE;

    Dict steps = dict_get_dict(&call->request, "steps");
    size_t n = 0;
    DICT_FOREACH (entry, &steps)
        n++;
    if (n > LIMIT_REQUEST_STEPS)
        return error_set(&call->error, ERROR_LIMIT, "%zu steps are too many: the limit is %d", n,
                         LIMIT_REQUEST_STEPS);
    Driver *driver;
    int r = submit_find_driver(call, &driver);
    if (r < 0)
        return r;

    _cleanup_(plan_clear) Plan plan = {.call = call, .steps = xcalloc(n, sizeof(Step))};
    DICT_FOREACH (entry, &steps) {
        Dict step = dict_entry_dict(&entry);
        r = plan_step(&plan, &plan.steps[plan.n_steps++], &step);
        if (r < 0) {
            error_prefix(&call->error, "step %zu: ", plan.n_steps);
            return r;
        }
    }

    describe_steps(&plan, &call->reply);
    if (!dict_get_bool(&call->request, "dry-run")) {
        carry_out(&plan, driver);
        call_record_reply(call);
    }
    return CALL_DONE;
}
