#include "cli/slurm/job-change.h"

#include <signal.h>

#include "cli/output/format.h"

static int change(const SlurmCall *call, cgsched_operation *operation,
                  const cgsched_options *request, const Ids *tasks, cgsched_record **ret_reply,
                  Error *error) {
    if (tasks->n == 0)
        return 0;
    _cleanup_options_ cgsched_options *selection = xoptions(request);
    options_add_ids(selection, "ids", tasks);
    cgsched_options_set_flag(selection, "all-users", true);
    int r = operation(call->client, selection, ret_reply);
    if (r == -EACCES) {
        cgsched_options_unset(selection, "all-users");
        r = operation(call->client, selection, ret_reply);
    }
    return slurm_check(call, r, error);
}

int job_change(const SlurmCall *call, cgsched_operation *operation, const cgsched_options *request,
               const Ids *tasks, Error *error) {
    return change(call, operation, request, tasks, NULL, error);
}

int job_cancel(const SlurmCall *call, cgsched_options *request, const Ids *tasks, Error *error) {
    _cleanup_record_ cgsched_record *reply = NULL;
    signal(SIGTERM, SIG_IGN);
    cgsched_options_set_flag(request, "no-wait", true);
    int r = change(call, cgsched_cancel, request, tasks, &reply, error);
    return r < 0 ? r : cgsched_record_count(reply, "tasks") > 0;
}
