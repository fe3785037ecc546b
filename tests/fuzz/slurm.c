/* What squeue prints and what jobs record. Ticket 1 is a job that was asked about. */

#include <search.h>

#include "daemon/exec/slurm/end.h"
#include "daemon/exec/slurm/job-status.h"
#include "tests/fuzz/fuzz.h"

static int compare_jobs(const void *a, const void *b) {
    return CMP(((const SlurmJob *)a)->ticket, ((const SlurmJob *)b)->ticket);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Slurm slurm = {0};
    Cluster cluster = {.slurm = &slurm};
    SlurmJob job = {.ticket = 1, .cluster = &cluster, .asked = true};
    _cleanup_buffer_ Buffer output = {0}, message = {0};
    assert(loop_new(&slurm.config.loop, NULL) >= 0 && tsearch(&job, &slurm.jobs, compare_jobs));
    buffer_append(&output, data, size);
    buffer_putc(&output, '\0');

    job_statuses_read(&cluster, &output);
    assert(!job.job_status.id || strlen(job.job_status.id) < JOB_ID_SIZE);
    if (!job_status_is_live(&job.job_status)) {
        Outcome outcome;
        job_status_judge(&job.job_status, USEC_PER_SEC, size % 2, "/records", &outcome, &message);
        assert(outcome.reason > REASON_NONE && outcome.reason < REASON_COUNT);
    }

    tdelete(&job, &slurm.jobs, compare_jobs);
    timer_stop(&cluster.timer);
    buffer_clear(&cluster.forgotten);
    loop_free(slurm.config.loop);
    return 0;
}
