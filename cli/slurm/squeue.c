/* `squeue`: lists the jobs that have not ended. */
#include "cli/slurm/job-fields.h"
#include "cli/slurm/job-filter.h"
#include "cli/slurm/values.h"

#define DEFAULT_FORMAT "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
#define LONG_FORMAT "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
#define START_FORMAT "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"

static const SlurmOption squeue_options[] = {
    SLURM_OPTION("jobs", 'j', "[IDS]", "only these jobs"),
    SLURM_ALIAS("job", 0, "[IDS]", "jobs"),
    SLURM_OPTION("user", 'u', "LIST", "only these users' jobs", .variable = "USERS"),
    SLURM_ALIAS("users", 0, "LIST", "user"),
    SLURM_OPTION("me", 0, NULL, "only yours"),
    SLURM_OPTION("name", 'n', "LIST", "only jobs with these names", .variable = "NAMES"),
    SLURM_OPTION("partition", 'p', "LIST", "only jobs in these partitions",
                 .variable = "PARTITION"),
    SLURM_ALIAS("partitions", 0, "LIST", "partition"),
    SLURM_OPTION("states", 't', "LIST", "jobs in these states, or all", .variable = "STATES"),
    SLURM_OPTION("account", 'A', "LIST", "only jobs of these accounts", .variable = "ACCOUNT"),
    SLURM_OPTION("qos", 'q', "LIST", "only jobs with these QOS", .variable = "QOS"),
    SLURM_OPTION("nodelist", 'w', "LIST", "only jobs on these nodes"),
    SLURM_OPTION("array", 'r', NULL, "a row for each element of an array", .variable = "ARRAY"),
    SLURM_OPTION("format", 'o', "FORMAT", "the fields, as in '%.10i %T'", .variable = "FORMAT"),
    SLURM_OPTION("Format", 'O', "LIST", "the fields by name, as in JobID:10,State",
                 .variable = "FORMAT2"),
    SLURM_OPTION("long", 'l', NULL, "more fields"),
    SLURM_OPTION("start", 0, NULL, "pending jobs, with their expected start"),
    SLURM_OPTION("sort", 'S', "LIST", "sort by the fields of these letters; - reverses one",
                 .variable = "SORT"),
    SLURM_OPTION("noheader", 'h', NULL, "print no titles"),
    SLURM_OPTION("iterate", 'i', "SECONDS", "repeat it"),
    SLURM_IGNORED("clusters", 'M', "LIST"),
    SLURM_ALIAS("cluster", 0, "LIST", "clusters"),
    SLURM_IGNORED("all", 'a', NULL),
    SLURM_IGNORED("federation", 0, NULL),
    SLURM_IGNORED("hide", 0, NULL),
    SLURM_IGNORED("local", 0, NULL),
    SLURM_IGNORED("noconvert", 0, NULL),
    SLURM_IGNORED("only-job-state", 0, NULL),
    SLURM_IGNORED("priority", 'P', NULL),
    SLURM_IGNORED("verbose", 'v', NULL),
    SLURM_REFUSED("json", 0, "[PARSER]", "there is 'cgsched list --json'"),
    SLURM_REFUSED("steps", 's', "[IDS]", "no record is kept of steps"),
    {0},
};

static int read_format(Format *format, const SlurmCall *call, Error *error) {
    const SlurmGiven *given;
    int r = slurm_find_one_of(call, (const char *[]){"format", "Format", NULL}, &given, error);
    if (r < 0)
        return r;
    if (given && streq(given->option->name, "Format"))
        return format_parse_names(format, queue_fields, given->value, error);
    return format_parse_letters(format, queue_fields,
                                given                        ? given->value
                                : slurm_given(call, "start") ? START_FORMAT
                                : slurm_given(call, "long")  ? LONG_FORMAT
                                                             : DEFAULT_FORMAT,
                                error);
}

static int compare_by(const Job *a, const Job *b, char letter) {
    if (letter == 't' || letter == 'T')
        return CMP(a->state, b->state);
    if (letter == 'i')
        return CMP(a->array_id ?: a->id, b->array_id ?: b->id) ?: CMP(a->index, b->index);
    if (letter == 'm' || letter == 'l')
        return CMP(job_limit(a, letter == 'm' ? "memory" : "time"),
                   job_limit(b, letter == 'm' ? "memory" : "time"));
    if (letter == 'M')
        return CMP(job_elapsed(a), job_elapsed(b));
    const Field *field = field_find(queue_fields, NULL, letter);
    _cleanup_buffer_ Buffer first = {0}, second = {0};
    field_append(field, a, &first);
    field_append(field, b, &second);
    return strverscmp(buffer_string(&first), buffer_string(&second));
}

static int compare_jobs(const void *a, const void *b, void *order) {
    for (const char *p = order; *p; p++) {
        int result = strchr("+-,", *p) ? 0 : compare_by(a, b, *p);
        if (result != 0)
            return p > (char *)order && p[-1] == '-' ? -result : result;
    }
    return compare_by(a, b, 'i');
}

/* Adds the fields of the order to `loaded`, so that the records have their keys. */
static int check_order(const char *order, Format *loaded, Error *error) {
    for (const char *p = order; *p; p++) {
        int r = strchr("+-,", *p)
                    ? 0
                    : format_parse_letters(loaded, queue_fields, (char[]){'%', *p, 0}, NULL);
        if (r < 0 || *p == '%' || *p == '#')
            return error_set(error, ERROR_INVALID, "Invalid sort specification: %c", *p);
    }
    return 0;
}

static int print_queue(const SlurmCall *call, const JobFilter *filter, const Format *format,
                       Error *error) {
    const char *order = slurm_value(call, "sort") ?: "P,t,-p";
    _cleanup_format_ Format loaded = {0};
    _cleanup_job_list_ JobList list = {0};
    int r = read_format(&loaded, call, error);
    if (r < 0 || (r = check_order(order, &loaded, error)) < 0 ||
        (r = job_filter_load(filter, call, filter->has_ids ? 0 : time(NULL) - MIN_JOB_AGE, &loaded,
                             &list, error)) < 0)
        return r;
    if (!slurm_given(call, "array"))
        job_list_fold(&list);
    if (list.jobs.n > 1)
        qsort_r(list.jobs.items, list.jobs.n, sizeof(Job), compare_jobs, (char *)order);

    if (!slurm_given(call, "noheader")) {
        if (slurm_given(call, "long") || slurm_given(call, "iterate"))
            fputs(ctime(&(time_t){time(NULL)}), stdout);
        format_print_header(format);
    }
    for (size_t i = 0; i < list.jobs.n && !ferror(stdout); i++)
        format_print(format, &list.jobs.items[i]);
    return 0;
}

static int run_squeue(SlurmCall *call, Error *error) {
    _cleanup_(job_filter_clear) JobFilter filter = {0};
    _cleanup_format_ Format format = {0};
    uint64_t interval = 0;
    int r = job_filter_init(&filter, call,
                            slurm_given(call, "start") ? 1U << JOB_PENDING : JOB_STATES_UNFINISHED,
                            error);
    if (r < 0 || (r = read_format(&format, call, error)) < 0 ||
        (r = slurm_count(call, "iterate", &interval, error)) < 0)
        return r;

    /* The value of -j is optional, so in `-j 7` the id is an operand. */
    _cleanup_free_ char *ids = slurm_values(call, "jobs");
    if (call->operands[0] && (!ids || call->operands[1]))
        return error_set(error, ERROR_INVALID, "Unrecognized option: %s",
                         call->operands[ids != NULL]);
    const char *lists[] = {ids && (*ids || slurm_find(call, "jobs")->has_value) ? ids : NULL,
                           call->operands[0]};
    for (size_t i = 0; i < ELEMENTSOF(lists); i++)
        if (lists[i] && (r = job_filter_add_ids(&filter, call, lists[i], error)) < 0)
            return r;
    if (filter.n_ids == 1 && filter.tasks.n == 0) {
        fputs("slurm_load_jobs error: " INVALID_JOB_ID "\n", stderr);
        return EXIT_FAILURE;
    }

    while ((r = print_queue(call, &filter, &format, error)) >= 0 && interval > 0) {
        if (puts("") < 0 || fflush(stdout) != 0)
            break;
        sleep((unsigned)interval);
    }
    return r;
}

static const SlurmCommand squeue_command = {
    .name = "squeue",
    .usage = "[-j IDS]",
    .options = {squeue_options},
    .variable_prefix = "SQUEUE_",
    .run = run_squeue,
};

COMMAND(squeue) = {
    .name = "squeue",
    .section = SECTION_SLURM,
    .summary = "List the jobs that have not ended",
    .examples = {{"cgsched squeue --me", NULL}},
    .slurm = &squeue_command,
};
