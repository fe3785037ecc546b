#include "daemon/exec/slurm/job-status.h"

#include <sys/wait.h>

#include "base/units.h"
#include "daemon/exec/slurm/cluster.h"
#include "daemon/exec/slurm/end.h"
#include "daemon/exec/slurm/job.h"

/* A user can forge records and job names, so they count only for that user's own jobs. */
static JobStatus *job_status_for(Cluster *cluster, uint64_t ticket) {
    SlurmJob *job = job_find(cluster->slurm, ticket);
    return job && job->cluster == cluster && job->asked ? &job->job_status : NULL;
}

static bool is_job_id(const char *text) {
    size_t size = strspn(text, "0123456789_");
    return size > 0 && size < JOB_ID_SIZE && text[size] == '\0';
}

static usec_t read_seconds(const char *text) {
    char *end;
    uint64_t whole = strtoull(text, &end, 10), fraction = 0;
    for (usec_t unit = USEC_PER_SEC / 10; *end && end[1] >= '0' && end[1] <= '9'; unit /= 10)
        fraction += unit * (usec_t)(*++end - '0');
    return whole * USEC_PER_SEC + fraction;
}

/* "EXIT:SIGNAL" from Slurm 23.02, and a wait status before. It is empty if there is none. */
static int read_wait_status(const char *text) {
    char *end;
    unsigned long first = strtoul(text, &end, 10);
    if (*end != ':')
        return (int)(first & UINT16_MAX);
    return W_EXITCODE((int)(first & UINT8_MAX), (int)(strtoul(end + 1, NULL, 10) & INT8_MAX));
}

/* "ID|STATE|STATUS|NODES|REASON|NAME". A reason can hold "|" too, but our names cannot. */
static void read_row(Cluster *cluster, char *row) {
    char *id = strsep(&row, "|"), *state = strsep(&row, "|"), *status = strsep(&row, "|");
    char *node = strsep(&row, "|");
    char *name = row ? strrchr(row, '|') : NULL;
    if (!name || !is_job_id(id))
        return;
    *name++ = '\0';

    char *dot = strrchr(name, '.'), *index = strchr(id, '_'), *end;
    const char *tag = startswith(dot ? dot + 1 : name, JOB_NAME_TAG);
    if (!tag)
        return;
    uint64_t ticket = strtoull(tag, &end, 16);
    /* What is left of an array whose pending jobs were cancelled is listed without an index. */
    if ((*end == '+') != (index != NULL))
        return;

    JobStatus *job_status =
        job_status_for(cluster, ticket + (index ? strtoull(index + 1, NULL, 10) : 0));
    if (!job_status || job_status_is_live(job_status))
        return;
    /* Of two jobs with one ticket, only the one that ran the command can say how that ended. */
    if (job_status->ran_as && !streq(job_status->ran_as, id) &&
        !job_status_is_live(&(JobStatus){.state = state}))
        return;
    job_status->id = id;
    job_status->state = state;
    job_status->wait_status = read_wait_status(status);
    if (*node)
        job_status->node = node;
    job_status->reason = streq(row, "None") ? NULL : row;
}

static const char *next_word(char **text) {
    return strsep(text, " ") ?: "";
}

/* "1m2.5s", as the shell's `times` has it. */
static usec_t read_cpu_time(const char *text) {
    char *end;
    uint64_t minutes = strtoull(text, &end, 10);
    return *end == 'm' ? minutes * 60 * USEC_PER_SEC + read_seconds(end + 1) : 0;
}

static void read_end(JobStatus *job_status, char *fields) {
    usec_t at = read_seconds(next_word(&fields));
    const char *how = next_word(&fields), *digits = next_word(&fields);
    bool signalled = streq(how, "signal");
    int64_t number;
    /* A record that is cut short or garbled counts as none. */
    if (!fields || (!signalled && !streq(how, "exit")) ||
        parse_integer(digits, &number, NULL) < 0 || number < signalled || number > UINT8_MAX)
        return;
    job_status->ended_at = at;
    job_status->exit_code = signalled ? -1 : (int)number;
    job_status->signal = signalled ? (int)number : 0;
    job_status->cpu = read_cpu_time(next_word(&fields));
    job_status->cpu += read_cpu_time(next_word(&fields));
}

static void read_record(Cluster *cluster, char *record) {
    uint64_t ticket = strtoull(next_word(&record), NULL, 16);
    const char *kind = next_word(&record);
    JobStatus *job_status = job_status_for(cluster, ticket);
    if (!job_status) {
        /* An earlier daemon stored the job's end, but died before it removed these records. */
        if (!job_find(cluster->slurm, ticket) && streq(kind, "start"))
            cluster_forget_ticket(cluster, ticket);
    } else if (streq(kind, "start")) {
        job_status->started_at = read_seconds(next_word(&record));
        const char *id = next_word(&record);
        if (is_job_id(id))
            job_status->id = job_status->ran_as = id;
        if (record && *record)
            job_status->node = record;
    } else if (streq(kind, "fail")) {
        job_status->failed_step = next_word(&record);
        job_status->failed_path = record ?: "";
    } else if (streq(kind, "term"))
        job_status->termed_at = read_seconds(next_word(&record));
    else if (streq(kind, "killed"))
        job_status->killed = record;
    else if (streq(kind, "end"))
        read_end(job_status, record);
}

void job_statuses_read(Cluster *cluster, Buffer *output) {
    char *rows = output->data, *end = output->data + output->size;
    char *record = rows + strlen(rows) + 1;
    while (record < end) {
        size_t size = strlen(record) + 1;
        read_record(cluster, record);
        record += size;
    }
    for (char *row; (row = strsep(&rows, "\n"));)
        read_row(cluster, row);
}
