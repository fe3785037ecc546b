#include "cli/slurm/job-filter.h"

#include <pwd.h>

#include "cli/output/format.h"
#include "cli/slurm/machine.h"
#include "cli/slurm/values.h"
#include "protocol/dict.h"

void job_filter_clear(JobFilter *filter) {
    ids_clear(&filter->tasks);
    ids_clear(&filter->elements);
    ids_clear(&filter->uids);
    free(filter->names);
    free(filter->queues);
    free(filter->accounts);
    free(filter->qos);
}

static int read_users(JobFilter *filter, const SlurmCall *call, Error *error) {
    _cleanup_free_ char *users = slurm_values(call, "user");
    if (slurm_given(call, "me"))
        ids_add(&filter->uids, geteuid());
    ITEM_FOREACH (name, users ?: "", ",") {
        const struct passwd *user = getpwnam(name);
        int64_t uid = user ? user->pw_uid : 0;
        if (!user && (parse_integer(name, &uid, NULL) < 0 || uid < 0 || uid >= UINT32_MAX))
            return error_set(error, ERROR_INVALID, "Invalid user: %s", name);
        ids_add(&filter->uids, (uint64_t)uid);
    }
    /* `squeue -u "$USER"` with an unset variable must not mean everybody, least of all to scancel.
     */
    if (users && filter->uids.n == 0)
        return error_set(error, ERROR_INVALID, "Invalid user: the name is empty");
    ids_normalize(&filter->uids);
    return 0;
}

int job_filter_init(JobFilter *filter, const SlurmCall *call, unsigned states, Error *error) {
    const char *nodes = slurm_value(call, "nodelist");
    _cleanup_free_ char *state_list = slurm_values(call, "states");
    *filter = (JobFilter){
        .states = states,
        .names = slurm_values(call, "name"),
        .queues = slurm_values(call, "partition"),
        .accounts = slurm_values(call, "account"),
        .qos = slurm_values(call, "qos"),
        .has_nodes = nodes,
        .is_elsewhere = nodes && !slurm_list_has(nodes, machine_node_name()) &&
                        !slurm_list_has(nodes, "localhost"),
    };
    int r = state_list ? job_parse_states(state_list, &filter->states, error) : 0;
    return r ?: read_users(filter, call, error);
}

int job_filter_add_ids(JobFilter *filter, const SlurmCall *call, const char *text, Error *error) {
    _cleanup_buffer_ Buffer ids = {0};
    job_id_split(text, &ids);
    filter->has_ids = true;
    STRING_LIST_FOREACH (id, string_list_of(&ids)) {
        _cleanup_ids_ Ids found = {0};
        int r = job_id_resolve(call, id, &found, error);
        if (r < 0 && r != -ENOENT)
            return r;
        ids_add_all(&filter->tasks, &found);
        if (strchr(id, '_') && !strpbrk(id, "[-*"))
            ids_add_all(&filter->elements, &found);
        filter->n_ids++;
    }
    ids_normalize(&filter->tasks);
    ids_normalize(&filter->elements);
    return 0;
}

static bool is_listed(const char *list, const char *value) {
    return !list || (value && slurm_list_has(list, value));
}

/* While it stays in the default queue, a job also counts as in the unknown partitions that it asked
 * for. */
static bool is_in_partition(const JobFilter *filter, const Job *job) {
    const char *queue = cgsched_record_string(job->task, "queue");
    if (is_listed(filter->queues, queue))
        return true;
    if (!streq_or_null(queue, DEFAULT_PARTITION))
        return false;
    ITEM_FOREACH (name, job_tag(job, "partition") ?: "", ",")
        if (is_listed(filter->queues, name))
            return true;
    return false;
}

static bool matches(const JobFilter *filter, const Job *job) {
    uint64_t uid = (uint64_t)cgsched_record_int(job->task, "uid", 0);
    return (filter->states >> job->state & 1) &&
           (filter->uids.n == 0 || ids_contains(&filter->uids, uid)) &&
           is_listed(filter->names, cgsched_record_string(job->task, "name")) &&
           is_in_partition(filter, job) && is_listed(filter->accounts, job_tag(job, "account")) &&
           is_listed(filter->qos, job_tag(job, "qos")) &&
           (!filter->has_nodes || job_time(job, "started_at") > 0);
}

int job_filter_load(const JobFilter *filter, const SlurmCall *call, time_t since,
                    const Format *format, JobList *list, Error *error) {
    if ((filter->has_ids && filter->tasks.n == 0) || filter->is_elsewhere)
        return 0;
    _cleanup_options_ cgsched_options *selection = xoptions(NULL);
    const Ids *ids = filter->has_ids ? &filter->tasks : NULL;
    if (ids_count(&filter->uids) == 1)
        cgsched_options_set_int(selection, "owner", (int64_t)filter->uids.ranges[0].first);
    if (filter->names && *filter->names && !strchr(filter->names, ','))
        cgsched_options_set(selection, "name", filter->names);

    /* "since" would leave out unfinished tasks that were submitted before it, so those are asked
     * for apart. They come first, so that one that ends meanwhile is not missed. */
    bool wants_ended = filter->states & ~JOB_STATES_UNFINISHED;
    int r = 0;
    if (since > 0 || !wants_ended) {
        cgsched_options_set(selection, "state", UNFINISHED_STATES);
        r = job_list_load(list, call, selection, ids, format, error);
        cgsched_options_set(selection, "state", "done,failed,cancelled");
        cgsched_options_set_int(selection, "since", since);
    }
    if (r >= 0 && wants_ended)
        r = job_list_load(list, call, selection, ids, format, error);

    size_t n = 0;
    for (size_t i = 0; i < list->jobs.n; i++) {
        Job *job = &list->jobs.items[i];
        job->is_named = ids_contains(&filter->elements, job->id);
        if (matches(filter, job))
            list->jobs.items[n++] = *job;
    }
    list->jobs.n = n;
    return r;
}
