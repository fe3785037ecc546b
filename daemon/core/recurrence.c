#include "daemon/core/recurrence.h"

#include "base/text.h"
#include "daemon/core/task.h"

#define DAY (86400 * USEC_PER_SEC)
/* A shorter period would lose or repeat a run when the clocks change by an hour. */
#define SHORTEST_BY_WALL_CLOCK (7200 * USEC_PER_SEC)
#define LONGEST_ZONE 200

/* A series' times: `first` and every `period` after it, on the wall clock of `zone`. */
typedef struct Schedule {
    const Policy *policy;
    const char *zone; /* NULL for the machine's */
    usec_t first, period;
    usec_t shift; /* by which summer time has put `first` after the series' hour */
} Schedule;

/* The task's $TZ, without the parts that only spell a name differently; NULL for the machine's. */
static const char *zone_of(const Spec *spec, StringList environment) {
    const char *zone = NULL;
    STRING_LIST_FOREACH (variable, environment)
        zone = startswith(variable, "TZ=") ?: zone;
    STRING_LIST_FOREACH (variable, spec->env)
        zone = startswith(variable, "TZ=") ?: zone;
    if (!zone)
        return NULL;
    zone += *zone == ':';
    return streq(zone, "/etc/localtime") ? NULL : startswith(zone, "/usr/share/zoneinfo/") ?: zone;
}

/* The daemon reads only the system's files of zones. */
static bool is_safe_zone(const char *zone) {
    return !zone ||
           (*zone != '/' && *zone != ':' && !strstr(zone, "..") && strlen(zone) <= LONGEST_ZONE);
}

int recurrence_check(const Spec *spec, const Sweep *sweep, const Dict *record,
                     StringList environment, Error *error) {
    if (spec->every == 0)
        return 0;
    if (spec->foreground || spec->actor || spec->put)
        return error_set(error, ERROR_INVALID,
                         "--every is for a command in the background: use submit");
    if (sweep->n_rows > 0)
        return error_set(error, ERROR_INVALID,
                         "a sweep cannot have --every\n"
                         "give --every to a script that submits the sweep");
    if (dict_has(record, "input") || dict_has(record, "input-each"))
        return error_set(error, ERROR_INVALID,
                         "a task with --every cannot have --input\ngive it a file instead");
    if (!is_safe_zone(zone_of(spec, environment)))
        return error_set(error, ERROR_INVALID,
                         "--every cannot use the time zone '%.200s'\n"
                         "set TZ to a name such as Europe/Oslo",
                         zone_of(spec, environment));
    return 0;
}

static bool follows_wall_clock(usec_t period) {
    return period >= SHORTEST_BY_WALL_CLOCK && (period % DAY == 0 || DAY % period == 0);
}

static int64_t offset_at(const Schedule *schedule, int64_t time) {
    const Policy *policy = schedule->policy;
    if (!policy->utc_offset || !follows_wall_clock(schedule->period))
        return 0;
    return policy->utc_offset(schedule->zone, (usec_t)MAX(time, 0));
}

/* A time that the wall clock shows twice is its first showing. One that it skips is read with the
 * offset from before the change, so 02:30 becomes 03:30. */
static int64_t from_wall_clock(const Schedule *schedule, int64_t shown) {
    int64_t before = offset_at(schedule, shown - (int64_t)DAY);
    int64_t after = offset_at(schedule, shown + (int64_t)DAY);
    bool is_later = before != after && offset_at(schedule, shown - before) != before &&
                    offset_at(schedule, shown - after) == after;
    return shown - (is_later ? after : before);
}

static usec_t first_after(const Schedule *schedule, usec_t time) {
    if (time < schedule->first)
        return schedule->first;
    int64_t period = (int64_t)schedule->period, first = (int64_t)schedule->first;
    int64_t shown = first + offset_at(schedule, first);
    if (follows_wall_clock(schedule->period))
        shown -= (int64_t)schedule->shift;
    shown += ((int64_t)time + offset_at(schedule, (int64_t)time) - shown) / period * period;
    for (int64_t next;; shown += period)
        if ((next = from_wall_clock(schedule, shown)) > (int64_t)time)
            return (usec_t)next;
}

usec_t recurrence_next(const Core *core, const Task *task) {
    const Spec *spec = task->spec;
    const char *zone = zone_of(spec, string_list_of(&spec->batch->environment->list));
    const Schedule schedule = {&core->policy, is_safe_zone(zone) ? zone : NULL,
                               spec->begin ?: spec->batch->submitted_at, spec->every,
                               spec->begin_shift};
    usec_t last = task->extra ? task->extra->last_run_at : 0;
    /* A run under a clock that was far ahead must not stop the series until that date. */
    if (last > core->now.realtime + spec->every)
        last = core->now.realtime;
    return first_after(&schedule, last);
}

TaskId recurrence_last_run(const Task *task) {
    return dict_get_uint(task_detail(task), "last_run", 0);
}

void recurrence_request(const Task *task, Dict *request) {
    static const char *const of_the_series[] = {"every",  "begin", "begin-shift", "hold", "key",
                                                "detach", "audit", "patterns",    NULL};
    DICT_FOREACH (entry, &task->spec->options)
        if (text_index(of_the_series, entry.key) < 0)
            dict_add(request, &entry);
    dict_add_list(request, "environ", string_list_of(&task_batch(task)->environment->list));
}

void recurrence_note_run(Core *core, Task *task, TaskId run) {
    TaskExtra *extra = task_extra(task);
    extra->last_run_at = core->now.realtime;
    dict_remove(&extra->detail, "last_run");
    dict_add_uint(&extra->detail, "last_run", run);
    task_touch(core, task);
}
