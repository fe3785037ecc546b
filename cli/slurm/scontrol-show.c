/* `scontrol show`: jobs, partitions, the node and the configuration, as KEY=VALUE. */
#include "base/text.h"
#include "cli/slurm/job-fields.h"
#include "cli/slurm/job-filter.h"
#include "cli/slurm/partition-fields.h"
#include "cli/slurm/scontrol.h"
#include "cli/slurm/values.h"
#include "protocol/dict.h"
#include "protocol/limits.h"

#define NEXT_LINE "\n   "
#define MOST_HOSTS 65536

/* What follows a job's ids. */
static const char job_template[] =
    "JobName={Name}" NEXT_LINE
    "UserId={UserName}({UserID}) GroupId={GroupName}({GroupID}) MCS_label=N/A" NEXT_LINE
    "Priority={PriorityLong} Nice={Nice} Account={Account} QOS={QOS}" NEXT_LINE
    "JobState={State} Reason={Reason} Dependency={Dependency}" NEXT_LINE
    "Requeue={Requeue} Restarts={RestartCnt} BatchFlag={BatchFlag} Reboot=0 "
    "ExitCode={ExitCode}" NEXT_LINE
    "RunTime={TimeUsedFull} TimeLimit={TimeLimitFull} TimeMin=N/A" NEXT_LINE
    "SubmitTime={SubmitTime} EligibleTime={EligibleTime}" NEXT_LINE
    "StartTime={StartTimeFull} EndTime={EndTimeFull} Deadline=N/A" NEXT_LINE
    "Partition={Partition}" NEXT_LINE "NodeList={NodeList}" NEXT_LINE
    "BatchHost={BatchHost}" NEXT_LINE
    "NumNodes=1 NumCPUs={NumCPUs} NumTasks={NumTasks} CPUs/Task={cpus-per-task}" NEXT_LINE
    "TRES={tres-alloc}" NEXT_LINE
    "MinCPUsNode={MinCPUs} MinMemoryNode={MinMemory} MinTmpDiskNode=0" NEXT_LINE
    "Features={Feature} Licenses={Licenses}" NEXT_LINE "Command={Command}" NEXT_LINE
    "WorkDir={WorkDir}" NEXT_LINE "Comment={Comment}" NEXT_LINE "StdErr={StdErr}" NEXT_LINE
    "StdIn={StdIn}" NEXT_LINE "StdOut={StdOut}";

static const char partition_template[] =
    "PartitionName={PartitionName}" NEXT_LINE
    "AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL" NEXT_LINE
    "AllocNodes=ALL Default={Default} QoS=N/A" NEXT_LINE
    "DefaultTime={DefaultTimeFull} Hidden=NO" NEXT_LINE
    "MaxNodes=1 MaxTime={TimeFull} MinNodes=0 MaxCPUsPerNode=UNLIMITED" NEXT_LINE
    "Nodes={NodeList}" NEXT_LINE
    "PriorityTier={PriorityTier} RootOnly=NO OverSubscribe=NO" NEXT_LINE
    "State={AvailableFull} TotalCPUs={CPUs} TotalNodes=1" NEXT_LINE
    "DefMemPerNode=UNLIMITED MaxMemPerNode={MaxMemPerNode}" NEXT_LINE
    "TRES=cpu={CPUs},mem={Memory}M,node=1,billing={CPUs}";

static const char node_template[] =
    "NodeName={NodeList} CoresPerSocket=1" NEXT_LINE
    "CPUAlloc={AllocCPUs} CPUEfctv={CPUs} CPUTot={CPUs} CPULoad={CPUsLoad}" NEXT_LINE
    "AvailableFeatures={Features}" NEXT_LINE "Gres={Gres}" NEXT_LINE
    "NodeAddr={NodeAddr} NodeHostName={NodeHost} Version={Version}" NEXT_LINE
    "RealMemory={Memory} AllocMem={AllocMem} FreeMem={FreeMem} Sockets={Sockets} Boards=1" NEXT_LINE
    "State={StateFull} ThreadsPerCore=1 TmpDisk=0 Weight=1" NEXT_LINE
    "Partitions={Partitions}" NEXT_LINE "CfgTRES=cpu={CPUs},mem={Memory}M,billing={CPUs}";

/* Values have no raw newline, so each one is the template's. */
static void print_record(const SlurmCall *call, const Format *format, const void *row) {
    _cleanup_buffer_ Buffer text = {0};
    bool is_one_line = slurm_given(call, "oneliner");
    format_append(format, row, &text);
    for (const char *p = buffer_string(&text); *p; p++) {
        if (*p == '\n' && is_one_line)
            p += strlen(NEXT_LINE) - 1;
        putchar(*p);
    }
    fputs(is_one_line ? "\n" : "\n\n", stdout);
}

static int show_jobs(const SlurmCall *call, const char *id, Error *error) {
    _cleanup_(job_filter_clear) JobFilter filter = {.states = JOB_STATES_ALL};
    _cleanup_format_ Format format = {0};
    _cleanup_job_list_ JobList list = {0};
    format_parse_template(&format, queue_fields, job_template);
    int r = id ? job_filter_add_ids(&filter, call, id, error) : 0;
    if (r < 0 || (r = job_filter_load(&filter, call, id ? 0 : time(NULL) - MIN_JOB_AGE, &format,
                                      &list, error)) < 0)
        return r;
    if (list.jobs.n == 0) {
        fputs(id ? "slurm_load_jobs error: " INVALID_JOB_ID "\n" : "No jobs in the system\n",
              id ? stderr : stdout);
        return id ? EXIT_FAILURE : EXIT_SUCCESS;
    }

    if (list.jobs.n > 1)
        job_list_fold(&list);
    for (size_t i = 0; i < list.jobs.n && !ferror(stdout); i++) {
        const Job *job = &list.jobs.items[i];
        _cleanup_buffer_ Buffer indexes = {0};
        int64_t throttle = job_throttle(job);
        print_job_indexes(job, NULL, &indexes);
        printf("JobId=%" PRIu64 " ", job->id);
        if (job->array_id > 0)
            printf("ArrayJobId=%" PRIu64 " ArrayTaskId=%s ", job->array_id,
                   buffer_string(&indexes));
        if (throttle > 0)
            printf("ArrayTaskThrottle=%" PRId64 " ", throttle);
        print_record(call, &format, job);
    }
    return EXIT_SUCCESS;
}

static int show_machine(const SlurmCall *call, bool as_node, const char *name, Error *error) {
    _cleanup_(machine_clear) Machine machine = {0};
    _cleanup_format_ Format format = {0};
    int r = machine_load(&machine, call, error);
    if (r < 0)
        return r;
    if (name &&
        (as_node ? !streq(name, machine_node_name()) : !machine_find_queue(machine.queues, name))) {
        printf("%s %s not found\n", as_node ? "Node" : "Partition", name);
        return EXIT_FAILURE;
    }

    format_parse_template(&format, partition_fields, as_node ? node_template : partition_template);
    const char *wanted = as_node ? DEFAULT_PARTITION : name;
    Partition partition = {.machine = &machine};
    for (size_t i = 0; (partition.queue = cgsched_record_at(machine.queues, "queues", i)); i++)
        if (cgsched_record_flag(partition.queue, "defined") &&
            (!wanted || streq_or_null(cgsched_record_string(partition.queue, "name"), wanted)))
            print_record(call, &format, &partition);
    return EXIT_SUCCESS;
}

static int show_config(void) {
    printf("Configuration data as of %s\n", slurm_format_moment(time(NULL), "").text);
    printf("%-23s = %s\n", "ClusterName", CLUSTER_NAME);
    printf("%-23s = %s\n", "GresTypes", "gpu");
    printf("%-23s = %d\n", "MaxArraySize", LIMIT_REQUEST_TASKS);
    printf("%-23s = %d sec\n", "MinJobAge", MIN_JOB_AGE);
    printf("%-23s = %s\n", "SelectType", "select/cons_tres");
    printf("%-23s = %s\n", "SlurmctldHost[0]", machine_node_name());
    printf("%-23s = %s\n", "SLURM_VERSION", SLURM_RELEASE);
    return EXIT_SUCCESS;
}

/* Prints the names that "a[01-03,7]b" stands for. Returns false if it is no such list. */
static bool print_hosts(const char *host, size_t *n_printed) {
    const char *open = strchr(host, '['), *close = open ? strchr(open, ']') : NULL;
    if (!open)
        return puts(host) >= 0 && ++*n_printed <= MOST_HOSTS;
    if (!close || strchr(close, '['))
        return false;
    _cleanup_free_ char *ranges = xasprintf("%.*s", (int)(close - open - 1), open + 1);
    ITEM_FOREACH (range, ranges, ",") {
        char *end;
        unsigned long first = strtoul(range, &end, 10);
        int width = (int)(end - range);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        if (width == 0 || *end || last < first || last - first >= MOST_HOSTS - *n_printed)
            return false;
        for (unsigned long i = 0; i <= last - first; i++, ++*n_printed)
            printf("%.*s%0*lu%s\n", (int)(open - host), host, width, first + i, close + 1);
    }
    return true;
}

static int show_hostnames(const char *list, Error *error) {
    _cleanup_buffer_ Buffer hosts = {0};
    size_t n_printed = 0;
    job_id_split(list ?: getenv("SLURM_JOB_NODELIST") ?: "", &hosts);
    if (hosts.size == 0)
        return error_set(error, ERROR_INVALID, "host list is empty");
    STRING_LIST_FOREACH (host, string_list_of(&hosts))
        if (!print_hosts(host, &n_printed))
            return error_set(error, ERROR_INVALID, "Invalid hostlist: %s", host);
    return EXIT_SUCCESS;
}

int scontrol_show(const SlurmCall *call, char **words, Error *error) {
    char *rest = words[0];
    const char *entity = strsep(&rest, "=") ?: "", *name = rest ?: words[0] ? words[1] : NULL;
    if (name && words[rest ? 1 : 2])
        return error_set(error, ERROR_INVALID, "too many arguments for keyword:show");
    if (is_keyword(entity, "jobs", 1) || is_keyword(entity, "jobid", 4))
        return show_jobs(call, name, error);
    if (is_keyword(entity, "partitions", 1) || is_keyword(entity, "partitionname", 10))
        return show_machine(call, false, name, error);
    if (is_keyword(entity, "nodes", 1) || is_keyword(entity, "nodename", 5))
        return show_machine(call, true, name, error);
    if (is_keyword(entity, "config", 1))
        return show_config();
    if (is_keyword(entity, "hostnames", 5))
        return show_hostnames(name, error);
    return error_set(
        error, ERROR_INVALID,
        "invalid entity:%s for keyword:show\nthere are job, partition, node, config and hostnames",
        entity);
}
