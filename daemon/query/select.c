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

/* A range may have holes, or cross other users' tasks, but it must not come to nothing unnoticed.
 */
static int check_named_range(const Core *core, IdRange range, const Owner *only, Error *error) {
    if (range.first == 0 || range.last >= core->next_id)
        return core_no_such_task(core, range.first == 0 ? 0 : MAX(range.first, core->next_id),
                                 error);
    int r = range.first == range.last ? core_require_range(core, range, error) : 0;
    if (r < 0 || !only)
        return r;

    TaskId foreign = 0;
    SPAN_FOREACH (span, core, (&(Ids){.ranges = &range, .n = 1})) {
        if (span.batch->owner == only)
            return 0;
        foreign = span.range.first;
    }
    if (foreign == 0)
        return 0;
    return error_set(error, ERROR_ACCESS_DENIED,
                     "task %" PRIu64 " belongs to another user\n"
                     "with --all-users anyone can wait for it, and an administrator can change it",
                     foreign);
}

static int read_owner(Selector *selector, Core *core, const Caller *caller, const Dict *request,
                      SelectFor purpose, Error *error) {
    const Owner *self = core_owner(core, caller->credentials.uid);
    if (dict_has(request, "owner"))
        selector->owner = core_owner(core, (uid_t)dict_get_uint(request, "owner", 0));
    else if (purpose != SELECT_TO_READ && !dict_get_bool(request, "all-users"))
        selector->owner = self;

    if (purpose == SELECT_TO_CHANGE && selector->owner != self && !caller->is_admin)
        return error_set(error, ERROR_ACCESS_DENIED,
                         "only an administrator can change other users' tasks");
    return 0;
}

static int read_ids(Selector *selector, Core *core, const Caller *caller, const Dict *request,
                    SelectFor purpose, Error *error) {
    if (selector->named) {
        const Owner *only = dict_has(request, "owner") ? NULL : selector->owner;
        dict_get_ids(request, "ids", &selector->ids);
        for (size_t i = 0; i < selector->ids.n; i++) {
            int r = check_named_range(core, selector->ids.ranges[i], only, error);
            if (r < 0)
                return r;
        }
        ids_normalize(&selector->ids);
        return 0;
    }

    TaskId end = core->n_staged > 0 ? core->batches.items[core->batches.n - core->n_staged]->first
                                    : core->next_id;
    if (end > 1)
        ids_add_range(&selector->ids, 1, end - 1);
    selector->without_workers = purpose == SELECT_TO_WAIT;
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
    };
    selector->filtered = selector->named || states || reasons || selector->name ||
                         selector->group || dict_has(request, "owner");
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

static bool group_matches(const Selector *selector, const Spec *spec) {
    return !selector->group || (spec->group && streq(spec->group, selector->group));
}

static uint32_t n_in_states(const Selector *selector, const Batch *batch) {
    uint32_t n = 0;
    for (State state = 0; state < STATE_COUNT; state++)
        if (selector->states >> state & 1)
            n += batch->n_in[state];
    return n;
}

bool selector_may_match(const Selector *selector, const Batch *batch) {
    return (!selector->owner || selector->owner == batch->owner) &&
           !(selector->without_workers && batch->is_pool) && n_in_states(selector, batch) > 0 &&
           (batch->specs.n > 1 || group_matches(selector, batch->specs.items[0]));
}

/* Whether, in a batch that may match, a task's state is all that counts. */
static bool state_decides(const Selector *selector, const Batch *batch) {
    return !selector->name && selector->reasons == ALL_REASONS && selector->excluded.n == 0 &&
           (!selector->group || batch->specs.n == 1);
}

bool selector_matches(const Selector *selector, const Task *task) {
    Reason reason = task_has_ended(task) ? task->outcome.reason : REASON_NONE;
    if (task->forgotten || !(selector->states >> task->state & 1) ||
        !(selector->reasons >> reason & 1) || !group_matches(selector, task->spec) ||
        ids_contains(&selector->excluded, task_id(task)))
        return false;
    if (!selector->name)
        return true;

    _cleanup_buffer_ Buffer name = {0};
    return task_expand(task, "name", &name) &&
           (streq(selector->name, buffer_string(&name)) ||
            fnmatch(selector->name, buffer_string(&name), 0) == 0);
}

/* Takes matches from one end of a span, and returns the id after the last that it looked at. */
static TaskId select_span(const Selector *selector, const Span *span, bool reverse, uint64_t *left,
                          Ids *ids) {
    const Batch *batch = span->batch;
    IdRange range = span->range;
    uint64_t n = range.last - range.first + 1;

    if (state_decides(selector, batch) && n_in_states(selector, batch) == batch->n_tasks) {
        n = MIN(n, *left);
        *left -= n;
        ids_add_range(ids, reverse ? range.last - n + 1 : range.first,
                      reverse ? range.last : range.first + n - 1);
        return reverse ? range.last - n : range.first + n;
    }

    TaskId id = reverse ? range.last : range.first;
    for (; n > 0 && *left > 0; n--, id += reverse ? -1 : 1)
        if (selector_matches(selector, batch_task(batch, id))) {
            ids_add(ids, id);
            --*left;
        }
    return id;
}

/* The last span of the selector's ids that begins at or before `from`. */
static bool previous_span(const Core *core, const Ids *ids, TaskId from, Span *span) {
    for (; span->index > 0; span->index--) {
        const IdRange *range = &ids->ranges[span->index - 1];
        TaskId last = MIN(range->last, from);
        size_t at = core_batch_position(core, last);
        if (at == core->batches.n || core->batches.items[at]->first > last)
            at--;
        if (last < range->first || at == SIZE_MAX ||
            batch_last(core->batches.items[at]) < range->first)
            continue;
        span->batch = core->batches.items[at];
        span->range =
            (IdRange){MAX(range->first, span->batch->first), MIN(last, batch_last(span->batch))};
        return true;
    }
    return false;
}

static TaskId select_backwards(const Core *core, const Selector *selector, TaskId from,
                               uint64_t limit, Ids *ids) {
    for (Span span = {.index = selector->ids.n};
         previous_span(core, &selector->ids, from, &span);) {
        if (limit == 0)
            return from;
        from = selector_may_match(selector, span.batch)
                   ? select_span(selector, &span, true, &limit, ids)
                   : span.range.first - 1;
    }
    return 0;
}

TaskId core_select_page(const Core *core, const Selector *selector, TaskId from, uint64_t limit,
                        bool reverse, Ids *ids) {
    if (reverse) {
        from = select_backwards(core, selector, from > 0 ? from : TASK_ID_MAX, limit, ids);
        ids_normalize(ids);
        return from;
    }

    _cleanup_ids_ Ids rest = {0};
    for (size_t i = 0; i < selector->ids.n; i++)
        if (selector->ids.ranges[i].last >= from)
            ids_add_range(&rest, MAX(selector->ids.ranges[i].first, from),
                          selector->ids.ranges[i].last);

    SPAN_FOREACH (span, core, &rest) {
        if (!selector_may_match(selector, span.batch))
            continue;
        if (limit == 0)
            return span.range.first;
        TaskId next = select_span(selector, &span, false, &limit, ids);
        if (next <= span.range.last)
            return next;
    }
    return 0;
}

void core_select(const Core *core, const Selector *selector, Ids *ids) {
    core_select_page(core, selector, 0, UINT64_MAX, false, ids);
}

void selector_count(const Selector *selector, const Span *span, uint64_t counts[STATE_COUNT]) {
    const Batch *batch = span->batch;
    if (!selector_may_match(selector, batch))
        return;

    if (state_decides(selector, batch) &&
        span->range.last - span->range.first + 1 == batch->n_tasks) {
        for (State state = 0; state < STATE_COUNT; state++)
            counts[state] += selector->states >> state & 1 ? batch->n_in[state] : 0;
        return;
    }
    for (TaskId id = span->range.first; id <= span->range.last; id++)
        counts[batch_task(batch, id)->state] += selector_matches(selector, batch_task(batch, id));
}
