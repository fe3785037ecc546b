#include "daemon/core/oversight.h"

#include "daemon/core/admission.h"
#include "daemon/core/attempt.h"
#include "daemon/core/batch-quota.h"
#include "daemon/core/spec.h"
#include "daemon/core/steer.h"
#include "daemon/sched/bookings.h"

/* The owner's entries are counted apart, so that they cannot push those of others off the trail. */
#define ENTRIES_OF_OTHERS 16
#define ENTRIES_OF_OWNER 4

/* On a private scheduler the one user is the administrator, and is held to their own rules. */
static bool is_exempt(const Core *core, const Caller *caller) {
    return caller->is_admin && core->policy.rules.shared;
}

static bool tightens(const Spec *spec, const DictEntry *change) {
    uint64_t value = (uint64_t)dict_entry_int(change, 0);
    uint64_t old = streq(change->key, "time")  ? spec->time
                   : streq(change->key, "mem") ? spec->mem
                                               : 0;
    return value > 0 && value <= old;
}

/* --max-running is one number for the whole submit, through whichever task it is set. */
static bool is_locked(const Spec *spec, const char *key) {
    const Batch *batch = spec->batch;
    for (size_t i = 0; streq(key, "max-running") && i < batch->specs.n; i++)
        if (spec_is_locked(batch->specs.items[i], key))
            return true;
    return spec_is_locked(spec, streq(key, "mem-auto")       ? "mem"
                                : streq(key, "gpu-mem-auto") ? "gpu-mem"
                                                             : key);
}

static int check_locks(const Task *task, const Dict *changes, Error *error) {
    DICT_FOREACH (change, changes)
        if (is_locked(task->spec, change.key) && !tightens(task->spec, &change))
            return error_set(error, ERROR_ACCESS_DENIED,
                             "an administrator set the --%s of task %" PRIu64
                             ", so only one can change it",
                             change.key, task_id(task));
    return 0;
}

/* Others have been scheduled around the time limit of a task that is running. */
static int check_more_time(const Core *core, const Task *task, usec_t limit, Error *error) {
    const Attempt *attempt = task->attempt;
    const Spec *spec = task->spec;
    if (spec->time == 0 || (limit > 0 && limit <= spec->time))
        return 0;
    if (limit == 0)
        return error_set(error, ERROR_ACCESS_DENIED,
                         "only an administrator can take away the time limit of task %" PRIu64
                         "\ngive it a longer one instead",
                         task_id(task));
    if (!attempt)
        return 0;
    if (core->reservation.spec && attempt->timed_for == core->reservation.number)
        return error_set(error, ERROR_ACCESS_DENIED,
                         "task %" PRIu64 " was let ahead of task %" PRIu64
                         " because of its time limit, so only an administrator can extend it",
                         attempt->id,
                         task_id(LIST_FIRST(&core->reservation.spec->ready, Task, link)));

    usec_t end = attempt_latest_end(core, attempt);
    for (size_t i = 0; i < core->bookings.n; i++) {
        const Booking *booking = &core->bookings.items[i];
        bool competes = booking_is_whole(booking);
        for (Resource r = 0; r < RESOURCE_COUNTED; r++)
            competes |= booking->amounts[r] > 0 && attempt->allocated.of[r] > 0;
        if (competes && booking->uid != attempt->uid && attempt->preempt_mode != PREEMPT_REQUEUE &&
            saturating_add(end, limit - spec->time) > booking->from)
            return error_set(error, ERROR_ACCESS_DENIED,
                             "task %" PRIu64 " would run into booking %" PRIu64
                             ", so only an administrator can extend it",
                             attempt->id, booking->id);
    }
    return 0;
}

static int check_rules(Core *core, const Caller *caller, const Spec *old, const Dict *changes,
                       bool as_new, Error *error) {
    Owner *owner = old->batch->owner;
    _cleanup_dict_ Dict options = {0};
    Spec spec;
    spec_changed_options(core, old, changes, &options);
    spec_init(&spec, core, &options);
    as_new |= dict_has(changes, "queue");
    int r = as_new ? spec_validate(core, owner, &spec, error) : 0;
    if (r >= 0 && as_new && !caller->is_admin)
        r = admission_check_access(&spec, &caller->credentials, error);
    return r ?: admission_check_maxima(core, owner, &spec, as_new ? NULL : changes, error);
}

static bool has_rules(const Core *core) {
    const Rules *rules = &core->policy.rules;
    return core->queues.n > 1 || rules->queues.n > 0 || rules->groups.n > 0 ||
           (rules->max.memory | rules->max.time | rules->max.grace) != 0;
}

/* A variable such as LD_PRELOAD would let an administrator run code as the task's owner. */
static int check_own_variables(const Core *core, const Caller *caller, const Ids *ids,
                               Error *error) {
    SPAN_FOREACH (span, core, ids)
        if (span.batch->owner->uid != caller->credentials.uid)
            return error_set(error, ERROR_ACCESS_DENIED,
                             "only its owner can change the variables of task %" PRIu64,
                             span.range.first);
    return 0;
}

static int check_each(Core *core, const Caller *caller, const Ids *ids, const Dict *changes,
                      bool as_new, Error *error) {
    const Spec *checked = NULL;
    bool sets_time = !caller->is_admin && dict_has(changes, "time");
    usec_t limit = dict_get_uint(changes, "time", 0);
    int denied = dict_has(changes, "env") ? check_own_variables(core, caller, ids, error) : 0;
    if (denied < 0)
        return denied;
    if (is_exempt(core, caller) || (caller->is_admin && !has_rules(core)))
        return 0;

    TASK_FOREACH (task, core, ids) {
        bool is_new_spec = !checked || checked != task->spec;
        checked = task->spec;
        int r = is_new_spec && !caller->is_admin ? check_locks(task, changes, error) : 0;
        if (r >= 0 && is_new_spec && has_rules(core))
            r = check_rules(core, caller, task->spec, changes, as_new, error);
        if (r >= 0 && sets_time && (is_new_spec || task->attempt))
            r = check_more_time(core, task, limit, error);
        if (r < 0)
            return r;
    }
    return 0;
}

int oversight_check_set(Core *core, const Caller *caller, const Ids *ids, const Dict *changes,
                        Error *error) {
    return check_each(core, caller, ids, changes, false, error);
}

int oversight_check_resume(const Core *core, const Caller *caller, const Ids *ids, Error *error) {
    if (caller->is_admin)
        return 0;
    TASK_FOREACH (task, core, ids)
        if (task->spec->locked.size > 0 && spec_is_locked(task->spec, "hold"))
            return error_set(error, ERROR_ACCESS_DENIED,
                             "an administrator paused task %" PRIu64 ", so only one can resume it\n"
                             "see who and why: cgsched show %" PRIu64,
                             task_id(task), task_id(task));
    return 0;
}

int oversight_check_retry(Core *core, const Caller *caller, const Ids *ids, const Dict *changes,
                          Error *error) {
    return check_each(core, caller, ids, changes, true, error);
}

/* Steps through the tasks, a run of neighbours with one spec at a time. */
typedef void RunVisitor(Core *core, const Spec *spec, const Ids *run, const void *userdata);

static void visit_runs(Core *core, const Ids *ids, RunVisitor *visit, const void *userdata) {
    SPAN_FOREACH (span, core, ids)
        for (IdRange run = {span.range.first, span.range.first}; run.first <= span.range.last;
             run.first = ++run.last) {
            const Spec *spec = batch_task(span.batch, run.first)->spec;
            while (run.last < span.range.last && batch_task(span.batch, run.last + 1)->spec == spec)
                run.last++;
            visit(core, spec, &(Ids){.ranges = &run, .n = 1}, userdata);
        }
}

/* A change of queue adds the limits that are missing, even if it is to the same one. */
static void limit_run(Core *core, const Spec *spec, const Ids *run, _unused_ const void *userdata) {
    const Maxima *max = &spec->queue->max;
    _cleanup_dict_ Dict changes = {0};
    _cleanup_ids_ Ids changed = {0};
    dict_add_string(&changes, "queue", spec->queue->name);
    if ((max->time > 0 && !spec_has(spec, time)) || (max->memory > 0 && !spec_has(spec, mem)))
        core_set(core, run, &changes, NULL, &changed);
}

void oversight_limit_retried(Core *core, const Ids *ids) {
    if (has_rules(core))
        visit_runs(core, ids, limit_run, NULL);
}

static bool is_by_owner(const Spec *spec, const DictEntry *entry) {
    const Dict item = dict_entry_dict(entry);
    return dict_get_uint(&item, "uid", 0) == spec->batch->owner->uid;
}

static void add_entry(const Core *core, const Spec *spec, const AuditEntry *entry, Dict *changes) {
    const Dict old = dict_get_dict(&spec->options, "audit");
    _cleanup_dict_ Dict trail = {0}, item = {0};
    _cleanup_buffer_ Buffer keys = {0};
    bool by_owner = entry->uid == spec->batch->owner->uid;
    size_t n = 0, most = by_owner ? ENTRIES_OF_OWNER : ENTRIES_OF_OTHERS;
    DICT_FOREACH (earlier, &old)
        n += is_by_owner(spec, &earlier) == by_owner;
    DICT_FOREACH (earlier, &old)
        if (is_by_owner(spec, &earlier) != by_owner || n-- < most)
            dict_add(&trail, &earlier);

    dict_add_text(&item, "action", entry->action);
    dict_add_uint(&item, "uid", entry->uid);
    dict_add_text(&item, "user", entry->user);
    dict_add_double(&item, "at", usec_to_seconds(core->now.realtime));
    dict_add_text(&item, "message", entry->message);
    DICT_FOREACH (change, entry->changes ?: &(Dict){0})
        string_list_add(&keys, change.key);
    if (keys.size > 0)
        dict_add_list(&item, "keys", string_list_of(&keys));
    dict_push(&trail, &item);
    dict_add_array(changes, "audit", &trail);
}

static void add_locks(const Spec *spec, const AuditEntry *entry, Dict *changes) {
    _cleanup_buffer_ Buffer locked = {0};
    STRING_LIST_FOREACH (key, spec->locked)
        if (entry->hold == HOLD_UNCHANGED || !streq(key, "hold"))
            string_list_add(&locked, key);
    if (entry->hold == HOLD_SET)
        string_list_add(&locked, "hold");
    DICT_FOREACH (change, entry->changes ?: &(Dict){0})
        if (!spec_is_locked(spec, change.key))
            string_list_add(&locked, change.key);
    dict_add_list(changes, "locked", string_list_of(&locked));
}

static void record_run(Core *core, const Spec *spec, const Ids *run, const void *userdata) {
    const AuditEntry *entry = userdata;
    _cleanup_dict_ Dict changes = {0};
    _cleanup_ids_ Ids changed = {0};
    /* An owner's note takes a copy of the options, and is not worth refusing a cancel for. */
    if (entry->uid == spec->batch->owner->uid &&
        batch_check_new_specs(spec->batch, spec_bytes(spec->options.bytes.size), NULL) < 0)
        return;
    add_entry(core, spec, entry, &changes);
    if (entry->uid != spec->batch->owner->uid)
        add_locks(spec, entry, &changes);
    else if (batch_check_new_specs(spec->batch, spec_bytes(spec->options.bytes.size), NULL) < 0)
        return; /* each entry makes a spec, and the owner has no quota left for one */
    core_set(core, run, &changes, NULL, &changed);
}

/* A pool's call and its worker are the same processes, so they are locked and freed together. */
void oversight_record(Core *core, const Ids *ids, const AuditEntry *entry) {
    _cleanup_ids_ Ids all = {0};
    ids_add_all(&all, ids);
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (entry->hold != HOLD_UNCHANGED && attempt->executor_kind == EXECUTOR_WARM &&
            attempt->partner && attempt->stop == STOP_NONE &&
            attempt->paused == (entry->hold == HOLD_SET) &&
            (ids_contains(ids, attempt->id) || ids_contains(ids, attempt->partner->id))) {
            ids_add(&all, attempt->id);
            ids_add(&all, attempt->partner->id);
        }
    ids_normalize(&all);
    visit_runs(core, &all, record_run, entry);
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (entry->hold == HOLD_SET && attempt->paused && attempt->uid != entry->uid &&
            ids_contains(&all, attempt->id))
            attempt_excuse_pause(core, attempt, true);
}
