/* `sacct`: lists jobs, ended ones too. */
#include <ctype.h>

#include "cli/slurm/job-fields.h"
#include "cli/slurm/job-filter.h"
#include "cli/slurm/values.h"
#include "protocol/dict.h"

#define DEFAULT_FIELDS "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
#define BRIEF_FIELDS "JobID,State,ExitCode"
#define LONG_FIELDS                                                                                \
    "JobID,JobIDRaw,JobName,Partition,MaxRSS,NTasks,AllocCPUS,Elapsed,State,ExitCode,ReqMem,"      \
    "MaxDiskRead,MaxDiskWrite,ReqTRES,AllocTRES"

static const SlurmOption sacct_options[] = {
    SLURM_OPTION("jobs", 'j', "IDS", "only these jobs, however old"),
    SLURM_OPTION("starttime", 'S', "TIME", "jobs that had not ended by then (default: midnight)"),
    SLURM_OPTION("endtime", 'E', "TIME", "jobs that were submitted by then"),
    SLURM_OPTION("user", 'u', "LIST", "these users' jobs (default: yours)"),
    SLURM_ALIAS("uid", 0, "LIST", "user"),
    SLURM_OPTION("allusers", 'a', NULL, "all users' jobs"),
    SLURM_OPTION("name", 0, "LIST", "only jobs with these names"),
    SLURM_OPTION("partition", 'r', "LIST", "only jobs in these partitions"),
    SLURM_OPTION("states", 's', "LIST", "only jobs in these states"),
    SLURM_OPTION("account", 'A', "LIST", "only jobs of these accounts"),
    SLURM_ALIAS("accounts", 0, "LIST", "account"),
    SLURM_OPTION("qos", 'q', "LIST", "only jobs with these QOS"),
    SLURM_OPTION("nodelist", 'N', "LIST", "only jobs on these nodes"),
    SLURM_OPTION("allocations", 'X', NULL, "no rows for steps"),
    SLURM_OPTION("array", 0, NULL, "a row for each pending element of an array"),
    SLURM_OPTION("format", 'o', "LIST", "the fields, as in JobID,State%20", .variable = "FORMAT"),
    SLURM_ALIAS("fields", 0, "LIST", "format"),
    SLURM_OPTION("helpformat", 'e', NULL, "list the fields"),
    SLURM_OPTION("brief", 'b', NULL, "fewer fields"),
    SLURM_OPTION("long", 'l', NULL, "more fields"),
    SLURM_OPTION("noheader", 'n', NULL, "print no titles"),
    SLURM_OPTION("parsable", 'p', NULL, "end each value with a |"),
    SLURM_OPTION("parsable2", 'P', NULL, "part the values with a |"),
    SLURM_OPTION("delimiter", 0, "TEXT", "in place of that |"),
    SLURM_OPTION("units", 0, "UNIT", "of sizes: K, M, G, T or P"),
    SLURM_OPTION("help", 'h', NULL, NULL),
    SLURM_IGNORED("allclusters", 'L', NULL),
    SLURM_IGNORED("clusters", 'M', "LIST"),
    SLURM_ALIAS("cluster", 0, "LIST", "clusters"),
    SLURM_IGNORED("duplicates", 'D', NULL),
    SLURM_IGNORED("federation", 0, NULL),
    SLURM_IGNORED("local", 0, NULL),
    SLURM_IGNORED("noconvert", 0, NULL),
    SLURM_IGNORED("verbose", 'v', NULL),
    SLURM_REFUSED("batch-script", 'B', NULL, "a script is stored only to be run"),
    SLURM_REFUSED("json", 0, "[PARSER]", "there is 'cgsched list --json'"),
    SLURM_REFUSED("truncate", 'T', NULL, "for use within a period there is 'cgsched usage'"),
    {0},
};

static int read_format(Format *format, const SlurmCall *call, Error *error) {
    const char *unit = slurm_value(call, "units");
    if (unit && (!*unit || !strchr("KMGTP", toupper((unsigned char)*unit))))
        return error_set(error, ERROR_INVALID, "--units: '%s' is not K, M, G, T or P", unit);
    accounting_unit = (char)(unit ? toupper((unsigned char)*unit) : 0);

    const char *preset = slurm_given(call, "brief")  ? BRIEF_FIELDS
                         : slurm_given(call, "long") ? LONG_FIELDS
                                                     : NULL;
    _cleanup_free_ char *chosen =
        preset && !slurm_has_flag(call, "format") ? NULL : slurm_values(call, "format");
    _cleanup_free_ char *list = xasprintf("%s,%s",
                                          preset
                                              ?: chosen ? ""
                                                        : DEFAULT_FIELDS,
                                          chosen ?: "");
    bool is_parsable = slurm_given(call, "parsable") || slurm_given(call, "parsable2");
    return format_parse_list(format, accounting_fields, list,
                             is_parsable ? slurm_value(call, "delimiter") ?: "|" : NULL,
                             !slurm_given(call, "parsable2"), error);
}

static int read_moment(const SlurmCall *call, const char *name, const char *fallback,
                       time_t *moment, Error *error) {
    const char *text = slurm_value(call, name) ?: fallback;
    int r = text ? slurm_parse_moment(text, true, moment, error) : 0;
    if (r < 0)
        error_prefix(error, "--%s: ", name);
    return r;
}

/* The jobs that were named with a step, such as 7.batch, and those whose own row is wanted. */
typedef struct Named {
    Ids plain, batch_steps;
} Named;

static void named_clear(Named *named) {
    ids_clear(&named->plain);
    ids_clear(&named->batch_steps);
}

static int read_ids(JobFilter *filter, Named *named, const SlurmCall *call, Error *error) {
    _cleanup_free_ char *text = slurm_values(call, "jobs");
    _cleanup_buffer_ Buffer ids = {0};
    filter->has_ids = text;
    job_id_split(text ?: "", &ids);
    STRING_LIST_FOREACH (id, string_list_of(&ids)) {
        const char *step = strchr(id, '.');
        int r = step && !streq(step, ".batch")
                    ? 0
                    : job_id_resolve(call, id, step ? &named->batch_steps : &named->plain, error);
        if (r < 0 && r != -ENOENT)
            return r;
    }
    ids_normalize(&named->plain);
    ids_add_all(&filter->tasks, &named->plain);
    ids_add_all(&filter->tasks, &named->batch_steps);
    ids_normalize(&filter->tasks);
    return 0;
}

static int run_sacct(SlurmCall *call, Error *error) {
    if (slurm_given(call, "helpformat")) {
        for (const Field *field = accounting_fields; field->name; field++)
            puts(field->name);
        return EXIT_SUCCESS;
    }
    _cleanup_(job_filter_clear) JobFilter filter = {0};
    _cleanup_(named_clear) Named named = {0};
    _cleanup_format_ Format format = {0};
    _cleanup_job_list_ JobList list = {0};
    time_t since = 0, until = 0;
    int r = job_filter_init(&filter, call, JOB_STATES_ALL, error);
    if (r < 0 || (r = read_format(&format, call, error)) < 0 ||
        (r = read_ids(&filter, &named, call, error)) < 0 ||
        (r = read_moment(call, "starttime", filter.has_ids ? NULL : "midnight", &since, error)) <
            0 ||
        (r = read_moment(call, "endtime", NULL, &until, error)) < 0)
        return r;
    if (slurm_given(call, "starttime") && since > (until ?: time(NULL)))
        return error_set(error, ERROR_INVALID, "--starttime %s is after %s",
                         slurm_format_moment(since, "").text, until ? "--endtime" : "the present");
    if (filter.states & 1U << JOB_RUNNING)
        filter.states |= 1U << JOB_COMPLETING;
    if (filter.uids.n == 0 && !filter.has_ids && !slurm_given(call, "allusers") && geteuid() != 0)
        ids_add(&filter.uids, geteuid());
    if ((r = job_filter_load(&filter, call, since, &format, &list, error)) < 0)
        return r;
    if (!slurm_given(call, "array"))
        job_list_fold(&list);

    bool has_steps = !slurm_given(call, "allocations");
    if (!slurm_given(call, "noheader"))
        format_print_header(&format);
    for (size_t i = 0; i < list.jobs.n && !ferror(stdout); i++) {
        Job *job = &list.jobs.items[i];
        if (until > 0 && job_time(job, "submitted_at") > until)
            continue;
        if (!filter.has_ids || ids_contains(&named.plain, job->id))
            format_print(&format, job);
        job->is_batch_step = true;
        if (has_steps && job_has_batch_step(job))
            format_print(&format, job);
    }
    return EXIT_SUCCESS;
}

static const SlurmCommand sacct_command = {
    .name = "sacct",
    .options = {sacct_options},
    .variable_prefix = "SACCT_",
    .run = run_sacct,
};

COMMAND(sacct) = {
    .name = "sacct",
    .section = SECTION_SLURM,
    .summary = "List today's jobs, or any by id, with how they ended",
    .examples = {{"cgsched sacct -j 7 -o JobID,State,Elapsed,MaxRSS", NULL}},
    .slurm = &sacct_command,
};
