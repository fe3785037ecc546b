#include "daemon/query/select.h"

#include <fnmatch.h>

#include "base/text.h"
#include "daemon/core/expansion.h"
#include "daemon/core/task.h"

#define ALL_STATES ((1U << STATE_COUNT) - 1)
#define ALL_REASONS ((1U << REASON_COUNT) - 1)

static int parse_names(const char *text, const char *what, const char *const *names, unsigned *ret,
                       Error *error) {
    _cleanup_free_ char *copy = xstrdup(text);
    char *rest = copy;
    *ret = 0;
    for (const char *word; (word = strsep(&rest, ","));) {
        int index = text_index(names, word);
        if (index >= 0) {
            *ret |= 1U << index;
            continue;
        }
        _cleanup_buffer_ Buffer known = {0};
        for (const char *const *name = names; *name; name++)
            buffer_printf(&known, "%s%s", name > names ? ", " : "", *name);
        return error_set(error, ERROR_INVALID, "'%s' is not a %s: use %s", word, what,
                         buffer_string(&known));
    }
    return 0;
}

int parse_states(const char *text, unsigned *ret, Error *error) {
    return parse_names(text, "state", state_names, ret, error);
}

static int read_owner(Selector *selector, Core *core, const Caller *caller, const Dict *request,
                      SelectFor purpose, Error *error) {
    const Owner *self = core_owner(core, caller->credentials.uid);
    if (dict_has(request, "owner"))
        selector->owner = core_owner(core, (uid_t)dict_get_uint(request, "owner", 0));
    else if (purpose != SELECT_TO_READ && !dict_get_bool(request, "all-users"))
        selector->owner = self;
    selector->wants_own = selector->owner && !dict_has(request, "owner");

    if (purpose == SELECT_TO_CHANGE && selector->owner != self && !caller->is_admin)
        return error_set(error, ERROR_ACCESS_DENIED,
                         "only an administrator can change other users' tasks");
    return 0;
}

static int read_ids(Selector *selector, Core *core, const Caller *caller, const Dict *request,
                    SelectFor purpose, Error *error) {
    if (selector->named) {
        dict_get_ids(request, "ids", &selector->ids);
        for (size_t i = 0; i < selector->ids.n; i++) {
            IdRange range = selector->ids.ranges[i];
            if (range.first == 0 || range.last >= core->next_id)
                return core_no_such_task(
                    core, range.first == 0 ? 0 : MAX(range.first, core->next_id), error);
        }
        ids_normalize(&selector->ids);
        return 0;
    }

    TaskId end = core->n_staged > 0 ? core->batches.items[core->batches.n - core->n_staged]->first
                                    : core->next_id;
    if (end > 1)
        ids_add_range(&selector->ids, 1, end - 1);
    selector->without_endless = purpose == SELECT_TO_WAIT;
    if (purpose == SELECT_TO_READ || !caller->attempt)
        return 0;

    for (const Task *task = caller->attempt->task; task;
         task = task_batch(task)->parent ? core_find(core, task_batch(task)->parent) : NULL)
        ids_add(&selector->excluded, task_id(task));
    ids_normalize(&selector->excluded);
    return 0;
}

int selector_init(Selector *selector, Core *core, const Caller *caller, const Dict *request,
                  SelectFor purpose, Error *error) {
    const char *states = dict_get_string(request, "state");
    const char *reasons = dict_get_string(request, "reason");
    *selector = (Selector){
        .named = dict_has(request, "ids"),
        .states = ALL_STATES,
        .reasons = ALL_REASONS,
        .name = dict_get_string(request, "name"),
        .group = dict_get_string(request, "group"),
        .queue = dict_get_string(request, "queue"),
        .since = dict_get_uint(request, "since", 0),
        .until = dict_get_uint(request, "until", USEC_INFINITY),
    };
    selector->has_filters = states || reasons || selector->name || selector->group ||
                            selector->queue || dict_has(request, "since") ||
                            dict_has(request, "until");
    selector->filtered = selector->named || selector->has_filters || dict_has(request, "owner");
    if (selector->since > selector->until)
        return error_set(error, ERROR_INVALID,
                         "'since' is later than 'until', so nothing can match");
    if (!selector->filtered && purpose != SELECT_TO_READ && !dict_get_bool(request, "all"))
        return error_set(error, ERROR_INVALID, "no task is selected: give ids, a filter or --all");

    int r = states ? parse_states(states, &selector->states, error) : 0;
    if (r >= 0 && reasons)
        r = parse_names(reasons, "reason", reason_names, &selector->reasons, error);
    if (r >= 0)
        r = read_owner(selector, core, caller, request, purpose, error);
    if (r >= 0)
        r = read_ids(selector, core, caller, request, purpose, error);
    return r;
}

void selector_clear(Selector *selector) {
    ids_clear(&selector->ids);
    ids_clear(&selector->excluded);
}

void selector_only_unfinished(Selector *selector) {
    selector->states &= (1U << STATE_DONE) - 1;
}

Scan selector_scan(const Selector *selector) {
    bool takes_ended = selector->states >> STATE_DONE;
    return (Scan){.ids = &selector->ids,
                  .skips_archive = !takes_ended,
                  .skips_done = !(selector->states >> STATE_DONE & 1)};
}

static bool name_matches(const Selector *selector, const char *name) {
    return !selector->name ||
           (name && (streq(selector->name, name) || fnmatch(selector->name, name, 0) == 0));
}

static bool group_and_queue_match(const Selector *selector, const Spec *spec) {
    return (!selector->group || streq_or_null(spec->group, selector->group)) &&
           (!selector->queue || streq(spec_queue_name(spec), selector->queue));
}

static uint32_t n_in_states(const Selector *selector, const Batch *batch) {
    uint32_t n = 0;
    for (State state = 0; state < STATE_COUNT; state++)
        if (selector->states >> state & 1)
            n += batch->n_in[state];
    return n;
}

static bool may_match(const Selector *selector, const Batch *batch) {
    const Spec *spec = batch->specs.items[0];
    if ((selector->owner && selector->owner->uid != batch->credentials.uid) ||
        (selector->without_endless && (batch->is_pool || batch->recurs)) ||
        n_in_states(selector, batch) == 0)
        return false;
    if (batch->is_copy &&
        (!(batch->summary.reasons & selector->reasons) || batch->ended_at < selector->since ||
         batch->summary.first_ended_at > selector->until))
        return false;
    return batch->labels_vary ||
           (group_and_queue_match(selector, spec) && name_matches(selector, spec->name));
}

/* Whether, in a span that may match, a task's state is all that counts. */
static bool state_decides(const Selector *selector, const Span *span) {
    const Batch *batch = span->batch;
    const Summary *summary = &batch->summary;
    if ((batch->labels_vary && (selector->name || selector->group || selector->queue)) ||
        ids_overlap(&selector->excluded, span->range))
        return false;
    if (batch->is_copy)
        return !(summary->reasons & ~selector->reasons) &&
               summary->first_ended_at >= selector->since && batch->ended_at <= selector->until;
    return selector->reasons == ALL_REASONS && selector->since == 0 &&
           selector->until == USEC_INFINITY;
}

static bool all_match(const Selector *selector, const Span *span) {
    return n_in_states(selector, span->batch) == span->batch->n_tasks &&
           state_decides(selector, span);
}

/* Whether the batch's counts give those of the span. */
static bool counts_tell(const Selector *selector, const Span *span) {
    const Batch *batch = span->batch;
    bool tell = range_size(span->range) == batch->n_tasks;
    for (State state = 0; state < STATE_COUNT; state++)
        tell |= batch->n_in[state] == batch->n_tasks;
    return tell && state_decides(selector, span);
}

Depth selector_depth_to_match(const Selector *selector, const Span *span) {
    if (!may_match(selector, span->batch))
        return DEPTH_NONE;
    return all_match(selector, span) ? DEPTH_SUMMARY : DEPTH_TASKS;
}

Depth selector_depth_to_count(const Selector *selector, const Span *span) {
    if (!may_match(selector, span->batch))
        return DEPTH_NONE;
    return counts_tell(selector, span) ? DEPTH_SUMMARY : DEPTH_TASKS;
}

bool selector_matches(const Selector *selector, const Task *task) {
    bool ended = task_has_ended(task);
    Reason reason = ended ? task->outcome.reason : REASON_NONE;
    usec_t time = ended ? task->outcome.ended_at : task_batch(task)->submitted_at;
    if (task->forgotten || !(selector->states >> task->state & 1) ||
        !(selector->reasons >> reason & 1) || time < selector->since || time > selector->until ||
        !group_and_queue_match(selector, task->spec) ||
        ids_contains(&selector->excluded, task_id(task)))
        return false;
    if (!selector->name)
        return true;
    _cleanup_buffer_ Buffer name = {0};
    return task_expand(task, "name", &name) && name_matches(selector, buffer_string(&name));
}

void selector_add_matches(const Selector *selector, const Span *span, Ids *ids) {
    if (all_match(selector, span)) {
        ids_add_range(ids, span->range.first, span->range.last);
        return;
    }
    for (TaskId id = span->range.first; id <= span->range.last; id++)
        if (selector_matches(selector, batch_task(span->batch, id)))
            ids_add(ids, id);
}

void selector_count(const Selector *selector, const Span *span, uint64_t counts[STATE_COUNT]) {
    const Batch *batch = span->batch;
    if (counts_tell(selector, span)) {
        for (State state = 0; state < STATE_COUNT; state++)
            if (selector->states >> state & 1)
                counts[state] += MIN(batch->n_in[state], range_size(span->range));
        return;
    }
    for (TaskId id = span->range.first; id <= span->range.last; id++)
        counts[batch_task(batch, id)->state] += selector_matches(selector, batch_task(batch, id));
}

void core_select(const Core *core, const Selector *selector, const Ids *candidates, Ids *ids) {
    SPAN_FOREACH (span, core, candidates)
        if (may_match(selector, span.batch))
            selector_add_matches(selector, &span, ids);
}
