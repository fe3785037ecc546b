#include "daemon/core/conditions.h"

#include "base/text.h"

#define LONGEST_DELAY (USEC_PER_SEC * 86400 * 36500)

static const char *const keys[] = {"when", "when-any"};
static const char *const test_names[] = {[CONDITION_STARTED] = "started",
                                         [CONDITION_ENDED] = "ended",
                                         [CONDITION_DONE] = "done",
                                         [CONDITION_NOT_DONE] = "not-done",
                                         NULL};

/* Reads "TEST:IDS" or "started:IDS+DURATION". */
static int parse(const char *text, Condition *ret, Ids *ids, Error *error) {
    _cleanup_free_ char *copy = xstrdup(text);
    char *rest = copy;
    int test = text_index(test_names, strsep(&rest, ":"));
    const char *tasks = strsep(&rest, "+");
    if (test < 0 || !tasks || (rest && test != CONDITION_STARTED))
        return error_set(error, ERROR_INVALID,
                         "'%.100s' is not started:IDS, started:IDS+DURATION, ended:IDS, done:IDS "
                         "or not-done:IDS",
                         text);
    *ret = (Condition){.test = (ConditionTest)test};
    int r = ids_parse(ids, tasks, NULL, error);
    if (r < 0 || (rest && (r = parse_duration(rest, &ret->delay, error)) < 0))
        return r;
    if (ids->n == 0)
        return error_set(error, ERROR_INVALID, "'%.100s' names no task", text);
    if (ret->delay > LONGEST_DELAY)
        return error_set(error, ERROR_INVALID, "the delay '%.100s' is too long", rest);
    return 0;
}

int conditions_check(const Dict *record, Error *error) {
    size_t n = 0;
    for (size_t i = 0; i < ELEMENTSOF(keys); i++)
        STRING_LIST_FOREACH (text, dict_get_list(record, keys[i])) {
            _cleanup_ids_ Ids ids = {0};
            int r = ++n > LIMIT_CONDITIONS
                        ? error_set(error, ERROR_LIMIT, "too many conditions: the limit is %d",
                                    LIMIT_CONDITIONS)
                        : parse(text, &(Condition){0}, &ids, error);
            if (r < 0) {
                error_prefix(error, "%s: ", keys[i]);
                return r;
            }
        }
    return 0;
}

void conditions_add_ids(const Dict *record, Ids *ids) {
    for (size_t i = 0; i < ELEMENTSOF(keys); i++)
        STRING_LIST_FOREACH (text, dict_get_list(record, keys[i])) {
            _cleanup_ids_ Ids own = {0};
            if (parse(text, &(Condition){0}, &own, NULL) >= 0)
                ids_add_all(ids, &own);
        }
}

void conditions_connect(const Core *core, Batch *batch) {
    for (size_t i = 0; i < ELEMENTSOF(keys); i++)
        STRING_LIST_FOREACH (text, dict_get_list(&batch->record, keys[i])) {
            _cleanup_ids_ Ids ids = {0};
            Condition condition;
            if (parse(text, &condition, &ids, NULL) < 0)
                continue;
            condition.is_alternative = i > 0;
            SPAN_FOREACH (span, core, &ids)
                VECTOR_PUSH(&batch->edges, (Edge){.kind = EDGE_WHEN,
                                                  .source = span.batch,
                                                  .target = batch,
                                                  .range = span.range,
                                                  .position = batch->conditions.n});
            VECTOR_PUSH(&batch->conditions, condition);
        }
}

static Condition *condition_of(const Edge *edge) {
    return &edge->target->conditions.items[edge->position];
}

static Prospect judge(const Condition *condition) {
    const uint32_t *n_in = condition->n_in;
    uint32_t n_unfinished = n_in[DEPENDENCY_PENDING] + n_in[DEPENDENCY_LEAVING];
    bool has_failure =
        n_in[DEPENDENCY_FAILED] + n_in[DEPENDENCY_CANCELLED] + n_in[DEPENDENCY_SKIPPED] > 0;
    if (condition->test == CONDITION_DONE && has_failure)
        return (Prospect){.verdict = VERDICT_NEVER};
    if (n_unfinished > (condition->test == CONDITION_STARTED ? condition->n_running : 0))
        return (Prospect){.verdict = VERDICT_NOT_YET};
    if (condition->test == CONDITION_NOT_DONE && !has_failure)
        return (Prospect){.verdict = VERDICT_NEVER};
    return (Prospect){VERDICT_MET,
                      condition->delay > 0 ? condition->last_start + condition->delay : 0};
}

/* Positive if the first lets a task start sooner. */
static int compare_prospects(Prospect a, Prospect b) {
    return CMP(b.verdict, a.verdict) ?: CMP(b.not_before, a.not_before);
}

bool conditions_review(Batch *batch) {
    Prospect worst = {.verdict = VERDICT_MET}, best_alternative = {.verdict = VERDICT_NEVER};
    bool has_alternatives = false;
    for (size_t i = 0; i < batch->conditions.n; i++) {
        const Condition *condition = &batch->conditions.items[i];
        const Prospect own = judge(condition);
        has_alternatives |= condition->is_alternative;
        if (condition->is_alternative && compare_prospects(own, best_alternative) > 0)
            best_alternative = own;
        if (!condition->is_alternative && compare_prospects(own, worst) < 0)
            worst = own;
    }
    if (has_alternatives && compare_prospects(best_alternative, worst) < 0)
        worst = best_alternative;
    return compare_prospects(TAKE(batch->prospect, worst), worst) != 0;
}

/* A task that has ended without a start counts as started at its end. */
void condition_count(const Edge *edge, const Task *source) {
    Condition *condition = condition_of(edge);
    const Outcome *outcome = &source->outcome;
    condition->n_in[source->told]++;
    condition->n_running += source->told_running;
    if (task_has_ended(source))
        condition->last_start =
            MAX(condition->last_start, outcome->started_at ?: outcome->ended_at);
    else if (source->attempt && source->attempt->running)
        condition->last_start = MAX(condition->last_start, source->attempt->started.realtime);
}

/* The other conditions are looked at only if this one has changed its verdict. */
bool condition_recount(const Edge *edge, const Task *source, DependencyStatus old,
                       bool was_running) {
    Condition *condition = condition_of(edge);
    const Prospect before = judge(condition);
    condition->n_in[old]--;
    condition->n_running -= was_running;
    condition_count(edge, source);
    return compare_prospects(before, judge(condition)) != 0 && conditions_review(edge->target);
}
