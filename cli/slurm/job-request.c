#include "cli/slurm/job-request.h"

#include "cli/output/message.h"
#include "cli/slurm/machine.h"
#include "cli/slurm/values.h"
#include "protocol/warning-signal.h"

#define DEFAULT_NICE 100

void job_request_clear(JobRequest *job) {
    cgsched_options_free(job->options);
    free(job->partition);
    buffer_clear(&job->variables);
    buffer_clear(&job->preamble);
    buffer_clear(&job->notes);
    *job = (JobRequest){0};
}

void job_request_tag(JobRequest *job, const char *key, const char *value) {
    if (!value || !*value)
        return;
    _cleanup_free_ char *tag = xasprintf("%s=%s", key, value);
    cgsched_options_set(job->options, "tag", tag);
}

void job_request_print_notes(const JobRequest *job, const SlurmCall *call) {
    if (slurm_given(call, "test-only") || slurm_given(call, "verbose"))
        STRING_LIST_FOREACH (note, string_list_of(&job->notes))
            message("%s", note);
}

int job_request_test(const JobRequest *job, const SlurmCall *call, Error *error) {
    _cleanup_options_ cgsched_options *request = xoptions(job->options);
    cgsched_options_set_flag(request, "dry-run", true);
    if (!cgsched_options_has(request, "argv"))
        cgsched_options_set(request, "argv", call->command->name);
    int r = slurm_check(call, cgsched_submit(call->client, request, NULL), error);
    if (r >= 0)
        message("Job would run using %" PRIu64 " processors on nodes %s in partition %s",
                job->shape.cpus, machine_node_name(), job->partition);
    return MIN(r, 0);
}

static void note_ignored_options(JobRequest *job, const SlurmCall *call) {
    _cleanup_vector_ VECTOR(const SlurmOption *) noted = {0};
    for (size_t i = 0; i < call->given.n; i++) {
        const SlurmOption *option = call->given.items[i].option;
        size_t at = 0;
        while (at < noted.n && noted.items[at] != option)
            at++;
        if (!option->has_no_effect || at < noted.n)
            continue;
        VECTOR_PUSH(&noted, option);
        const char *value = slurm_value(call, option->name);
        string_list_printf(&job->notes, "--%s%s%s has no effect on one machine", option->name,
                           *value ? "=" : "", value);
    }
}

/* Of several partitions, the job goes to the first that is a queue. */
static int add_partition(JobRequest *job, const SlurmCall *call, Error *error) {
    const char *wanted = slurm_value(call, "partition") ?: "";
    _cleanup_record_ cgsched_record *queues = NULL;
    int r = *wanted ? cgsched_queues(call->client, &queues) : 0;
    if (r < 0)
        return slurm_check(call, r, error);
    ITEM_FOREACH (name, wanted, ",")
        if (machine_find_queue(queues, name)) {
            job->partition = xstrdup(name);
            cgsched_options_set(job->options, "queue", name);
            return 0;
        }
    if (*wanted)
        string_list_printf(&job->notes,
                           "there is no queue '%s', so the job goes to '" DEFAULT_PARTITION "'",
                           wanted);
    job->partition = xstrdup(DEFAULT_PARTITION);
    job_request_tag(job, "partition", wanted);
    return 0;
}

static int read_time(JobRequest *job, const char *text, Error *error) {
    uint64_t seconds;
    int r = slurm_parse_time(text, &seconds, error);
    if (r >= 0)
        cgsched_options_set_int(job->options, "time", (int64_t)seconds);
    return r;
}

static int read_begin(JobRequest *job, const char *text, Error *error) {
    time_t moment;
    int r = slurm_parse_moment(text, false, &moment, error);
    if (r >= 0)
        cgsched_options_set_int(job->options, "begin", moment);
    return r;
}

static int read_nice(JobRequest *job, const char *text, Error *error) {
    int64_t nice = DEFAULT_NICE;
    int r = *text ? parse_integer(text, &nice, error) : 0;
    if (r >= 0)
        cgsched_options_set_int(job->options, "priority",
                                -MAX(MIN(nice, MOST_PRIORITY), -MOST_PRIORITY));
    return r;
}

static int read_priority(JobRequest *job, const char *text, Error *error) {
    int64_t priority = MOST_PRIORITY;
    int r = strcasecmp(text, "TOP") == 0 ? 0 : parse_integer(text, &priority, error);
    if (r >= 0)
        cgsched_options_set_int(job->options, "priority", MIN(priority, MOST_PRIORITY));
    return r;
}

/* "R:" before the signal is about reservations, and means nothing here. */
static int read_signal(JobRequest *job, const char *text, Error *error) {
    size_t n_flags = strspn(text, "BRbr");
    const char *warning = text[n_flags] == ':' ? text + n_flags + 1 : text;
    int r = parse_warning_signal(warning, &(uint64_t){0}, error);
    if (r < 0)
        return r;
    cgsched_options_set(job->options, "signal", warning);
    cgsched_options_set(job->options, "signal-to",
                        text + strcspn(text, "Bb") < warning ? "main" : "steps");
    return 0;
}

static int read_values(JobRequest *job, const SlurmCall *call, Error *error) {
    static const struct {
        const char *name;
        int (*read)(JobRequest *job, const char *text, Error *error);
    } readers[] = {{"time", read_time},
                   {"begin", read_begin},
                   {"nice", read_nice},
                   {"priority", read_priority},
                   {"signal", read_signal}};
    for (size_t i = 0; i < ELEMENTSOF(readers); i++) {
        const char *text = slurm_value(call, readers[i].name);
        int r = text ? readers[i].read(job, text, error) : 0;
        if (r < 0) {
            error_prefix(error, "--%s: ", readers[i].name);
            return r;
        }
    }
    return 0;
}

int job_request_init(JobRequest *job, const SlurmCall *call, const char *name, Error *error) {
    static const char *const kept[] = {"account",  "comment", "constraint",  "dependency",
                                       "licenses", "qos",     "reservation", "wckey"};
    const char *given_name = slurm_value(call, "job-name"), *folder = slurm_value(call, "chdir");
    *job = (JobRequest){.options = xoptions(NULL),
                        .name = given_name && *given_name ? given_name : name};
    cgsched_options_set(job->options, "name", job->name);
    /* A job that another submits is no child of it in Slurm, so it must not be cancelled with it.
     */
    cgsched_options_set_flag(job->options, "detach", true);
    cgsched_options_set_flag(job->options, "literal", true);
    if (folder)
        cgsched_options_set(job->options, "cwd", folder);
    if (slurm_given(call, "hold"))
        cgsched_options_set_flag(job->options, "hold", true);
    job_request_tag(job, "slurm", call->command->name);
    for (size_t i = 0; i < ELEMENTSOF(kept); i++)
        job_request_tag(job, kept[i], slurm_value(call, kept[i]));
    note_ignored_options(job, call);

    int r = read_values(job, call, error);
    if (r < 0 || (r = add_partition(job, call, error)) < 0 ||
        (r = job_request_add_shape(job, call, error)) < 0 ||
        (r = job_request_add_mail(job, call, error)) < 0)
        return r;
    if (cgsched_options_error(job->options))
        return error_set(error, ERROR_INVALID, "%s", cgsched_options_error(job->options));
    job_request_describe(job, call);
    return job_request_add_dependencies(job, call, error);
}
