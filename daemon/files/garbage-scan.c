/* Looks through the whole data folder for files that should be gone: those that a crash left, once
 * at the start, and logs that are past `keep-logs`, from time to time. */

#include <fcntl.h>

#include "daemon/files/data-private.h"

#define SURVEYS_PER_LIFE 8 /* so a log stays an eighth too long at most */
#define LONGEST_PAUSE (3600 * USEC_PER_SEC)

typedef struct Survey {
    Data *data;
    bool with_results;
    Removals found;
} Survey;

typedef void (*Visit)(Survey *survey, const Area *area, const char *folder, const char *name);

/* Every name of ours begins with a number. `folder` ends in a slash. */
static void visit_folder(Survey *survey, const Area *area, const char *folder, Visit visit) {
    int fd = area_open_folder(area, folder, O_RDONLY);
    _cleanup_(closedirp) DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries)
        safe_close(fd);
    for (const struct dirent *entry;
         entries && !atomic_load(&survey->data->closing) && (entry = readdir(entries));)
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            visit(survey, area, folder, entry->d_name);
}

static void visit_each_user(Survey *survey, const char *subfolder, Visit visit) {
    const Data *data = survey->data;
    _cleanup_(closedirp) DIR *root = opendir(data->root);
    for (Area area; data_next_area(data, root, &area);) {
        _cleanup_free_ char *folder = xasprintf("%s/%u/%s/", area.root, area.uid, subfolder);
        AREA_ENTER(&area);
        visit_folder(survey, &area, folder, visit);
    }
}

static FileKey key_of(const char *name) {
    char *rest;
    TaskId id = strtoull(name, &rest, 10);
    return (FileKey){id, *rest == '.' ? (uint32_t)strtoul(rest + 1, NULL, 10) : 0};
}

/* This covers the names that a task makes up from ours, such as "$CGSCHED_RESULT.tmp". */
static void sweep_work(Survey *survey, const Area *area, const char *folder, const char *name) {
    FileKey key = key_of(name);
    const Task *task = core_find(survey->data->core, key.id);
    _cleanup_free_ char *path = xasprintf("%s%s", folder, name);
    if (!task || !task->attempt || task->n_attempts != key.attempt)
        (void)area_remove(area, path);
}

static void note_file(Survey *survey, const Area *area, const char *folder, const char *name) {
    FileKey key = key_of(name);
    _cleanup_free_ char *path = xasprintf("%s%s", folder, name);
    for (FileKind kind = 0; kind <= FILE_RESULT; kind++) {
        _cleanup_free_ char *expected = area_path(area, kind, key);
        if (streq(path, expected)) {
            VECTOR_PUSH(&survey->found, (Removal){area->uid, key, (uint8_t)(1U << kind), 0});
            return;
        }
    }
}

static void note_bucket(Survey *survey, const Area *area, const char *folder, const char *name) {
    _cleanup_free_ char *bucket = xasprintf("%s%s/", folder, name);
    visit_folder(survey, area, bucket, note_file);
}

static void on_thread(void *userdata) {
    Survey *survey = userdata;
    visit_each_user(survey, "logs", note_bucket);
    if (survey->with_results)
        visit_each_user(survey, "results", note_bucket);
}

/* Never one whose name could be given out again before the removal. */
static bool is_obsolete(const Data *data, const Removal *file) {
    const Core *core = data->core;
    const Task *task = core_find(core, file->key.id);
    if (!task || task->forgotten)
        return file->key.id < core->next_id;
    if (file->key.attempt > task->n_attempts)
        return false;

    const Result *result = task_result(task);
    if (file->kinds == 1U << FILE_RESULT)
        return file->key.attempt < task->n_attempts ||
               (!task->attempt && (!result || result->gone));
    usec_t life = data->config.settings->keep_logs;
    return life > 0 && task_has_ended(task) &&
           saturating_add(task->outcome.ended_at, life) <= core->now.realtime;
}

static void begin(Data *data, bool with_results);

static void on_due(void *userdata) {
    begin(userdata, false);
}

static void on_loop(void *userdata) {
    _cleanup_free_ Survey *survey = userdata;
    Data *data = survey->data;
    bool closing = atomic_load(&data->closing);
    for (size_t i = 0; i < survey->found.n && !closing; i++)
        if (is_obsolete(data, &survey->found.items[i]))
            VECTOR_PUSH(&data->surveyed, survey->found.items[i]);
    free(survey->found.items);

    usec_t life = data->config.settings->keep_logs;
    usec_t pause = MAX(MIN(life / SURVEYS_PER_LIFE, LONGEST_PAUSE), USEC_PER_SEC);
    if (life > 0 && !closing)
        timer_start(&data->survey_timer, data->config.loop, clock_now(CLOCK_MONOTONIC) + pause,
                    on_due, data);
}

static void begin(Data *data, bool with_results) {
    Survey *survey = xnew(Survey);
    *survey = (Survey){.data = data, .with_results = with_results};
    workers_run(data->sweeper, on_thread, on_loop, survey);
}

void data_sweep(Data *data) {
    visit_each_user(&(Survey){.data = data}, "work", sweep_work);
    begin(data, true);
}
