#include "cli/slurm/job-list.h"

#include "cli/output/format.h"

/* The scheduler's own task for --notify is no job. It is known by its name and its lack of CPUs. */
static bool is_notification(const Job *job) {
    return !job_tag(job, "slurm") &&
           streq_or_null(cgsched_record_string(job->task, "name"), "notify") &&
           job_limit(job, "cpus") == 0;
}

void job_list_clear(JobList *list) {
    for (size_t i = 0; i < list->jobs.n; i++)
        ids_clear(&list->jobs.items[i].folded);
    for (size_t i = 0; i < list->replies.n; i++)
        cgsched_record_free(list->replies.items[i]);
    VECTOR_CLEAR(&list->jobs);
    VECTOR_CLEAR(&list->replies);
}

static void add_keys(cgsched_options *request, const Format *format) {
    static char *const usual[] = {"id",         "name",      "queue",        "uid",    "batch",
                                  "batch_size", "index",     "max_running",  "tags",   "state",
                                  "reason",     "attempt",   "submitted_at", "begin",  "started_at",
                                  "ended_at",   "exit_code", "signal",       "limits", "locked",
                                  "suspended",  NULL};
    cgsched_options_set_strings(request, "fields", usual);
    for (size_t i = 0; format && i < format->columns.n; i++) {
        const Field *field = format->columns.items[i].field;
        for (size_t k = 0; field && k < ELEMENTSOF(field->keys) && field->keys[k]; k++)
            cgsched_options_set(request, "fields", field->keys[k]);
    }
}

/* Both the list and `more` are in the order of their ids. */
static void merge(JobList *list, const JobList *more) {
    __auto_type old = list->jobs;
    memset(&list->jobs, 0, sizeof(list->jobs));
    for (size_t i = 0, k = 0; i < old.n || k < more->jobs.n;) {
        uint64_t mine = i < old.n ? old.items[i].id : UINT64_MAX;
        uint64_t theirs = k < more->jobs.n ? more->jobs.items[k].id : UINT64_MAX;
        if (k < more->jobs.n && theirs <= mine)
            VECTOR_PUSH(&list->jobs, more->jobs.items[k++]);
        else if (i < old.n)
            VECTOR_PUSH(&list->jobs, old.items[i]);
        i += mine <= theirs;
    }
    free(old.items);
}

/* Finds the arrays that have as many running elements as they may. */
static void mark_throttled(JobList *list) {
    Job *jobs = list->jobs.items;
    for (size_t first = 0, end; first < list->jobs.n; first = end) {
        int64_t running = 0;
        for (end = first; end < list->jobs.n && jobs[end].array_id == jobs[first].array_id; end++)
            running += jobs[end].state != JOB_PENDING && !job_has_ended(&jobs[end]);
        for (Job *job = jobs + first; job < jobs + end; job++)
            if (streq(job->reason, "Resources") &&
                running >= cgsched_record_int(job->task, "max_running", INT64_MAX))
                job->reason = "JobArrayTaskLimit";
    }
}

static bool can_fold(const Job *job) {
    return job->array_id > 0 && job->state == JOB_PENDING && !job->is_named &&
           cgsched_record_int(job->task, "attempt", 1) == 1;
}

/* Each folded task is like the one before it, but for its id and index. */
static void add_page(JobList *list, const cgsched_record *page) {
    _cleanup_ids_ Ids folded = {0};
    record_ids(page, "folded", &folded);
    const cgsched_record *task;
    for (size_t i = 0; (task = cgsched_record_at(page, "tasks", i)); i++) {
        Job job = job_from_task(task);
        if (is_notification(&job))
            continue;
        VECTOR_PUSH(&list->jobs, job);
        while (ids_contains(&folded, ++job.id)) {
            job.index++;
            VECTOR_PUSH(&list->jobs, job);
        }
    }
}

/* Whether it shows a path, which may hold an element's index. */
static bool shows_paths(const Format *format) {
    for (size_t i = 0; format && i < format->columns.n; i++) {
        const Field *field = format->columns.items[i].field;
        if (field && streq_or_null(field->keys[0], "cwd"))
            return true;
    }
    return false;
}

int job_list_load(JobList *list, const SlurmCall *call, const cgsched_options *selection,
                  const Ids *ids, const Format *format, Error *error) {
    _cleanup_options_ cgsched_options *request = xoptions(selection);
    _cleanup_job_list_ JobList found = {0};
    if (ids)
        options_add_ids(request, "ids", ids);
    add_keys(request, format);
    cgsched_options_set_flag(request, "packed", true);
    cgsched_options_set_flag(request, "fold", !(slurm_given(call, "array") && shows_paths(format)));
    int64_t next = 0;
    do {
        cgsched_record *page;
        cgsched_options_set_int(request, "from", next);
        int r = cgsched_list(call->client, request, &page);
        if (r < 0)
            return slurm_check(call, r, error);
        VECTOR_PUSH(&list->replies, page);
        add_page(&found, page);
        next = cgsched_record_int(page, "next", 0);
    } while (next > 0);
    merge(list, &found);
    mark_throttled(list);
    return 0;
}

static bool look_alike(const Job *a, const Job *b) {
    return a->array_id == b->array_id && streq(a->reason, b->reason) && job_settings_match(a, b);
}

void job_list_fold(JobList *list) {
    Job *jobs = list->jobs.items, *row = NULL;
    size_t n = 0;
    for (size_t i = 0; i < list->jobs.n; i++) {
        if (!can_fold(&jobs[i]))
            jobs[n++] = jobs[i];
        else {
            if (!row || !look_alike(row, &jobs[i])) {
                row = &jobs[n++];
                *row = jobs[i];
            }
            ids_add(&row->folded, jobs[i].index);
            row->id = jobs[i].id;
        }
    }
    list->jobs.n = n;
    for (size_t i = 0; i < n; i++)
        ids_normalize(&jobs[i].folded);
}
