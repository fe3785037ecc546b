#include "cli/slurm/job-change.h"

#include <signal.h>

#include "cli/output/format.h"

int job_change(const SlurmCall *call, cgsched_operation *operation, const cgsched_options *request,
               const Ids *tasks, Error *error) {
    if (tasks->n == 0)
        return 0;
    _cleanup_options_ cgsched_options *selection = xoptions(request);
    options_add_ids(selection, "ids", tasks);
    cgsched_options_set_flag(selection, "all-users", true);
    int r = operation(call->client, selection, NULL);
    if (r == -EACCES) {
        cgsched_options_unset(selection, "all-users");
        r = operation(call->client, selection, NULL);
    }
    return slurm_check(call, r, error);
}

int job_cancel(const SlurmCall *call, cgsched_options *request, const Ids *tasks, Error *error) {
    signal(SIGTERM, SIG_IGN);
    cgsched_options_set_flag(request, "no-wait", true);
    return job_change(call, cgsched_cancel, request, tasks, error);
}
