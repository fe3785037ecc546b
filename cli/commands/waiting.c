#include "cli/commands/waiting.h"

#include "cli/output/explain.h"
#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"

#define FAILURES_EXPLAINED 5
#define DETAILS_TIMEOUT_MS 2000

static void explain_failures(cgsched_client *client, const cgsched_record *reply) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    _cleanup_record_ cgsched_record *page = NULL;
    uint64_t total = cgsched_record_count(reply, "unsuccessful");
    size_t n;
    const cgsched_range *ids = cgsched_record_ids(reply, "unsuccessful", &n);
    cgsched_options_set_ids(request, "ids", ids, MIN(n, FAILURES_EXPLAINED));
    cgsched_options_set_int(request, "limit", FAILURES_EXPLAINED);

    /* The outcome is already known, so do not start a daemon for the details, and ignore a
     * failure. */
    cgsched_set_autostart(client, false);
    cgsched_list(client, request, &page);
    const cgsched_record *task;
    size_t told = 0;
    for (; (task = cgsched_record_at(page, "tasks", told)); told++)
        explain_failure(task, total == 1);
    if (told < total)
        message("%" PRIu64 " task%s did not succeed\n"
                "to see them: cgsched list --state failed,cancelled",
                total, plural(total));
}

/* A task whose leftover processes were killed counts as done, but may have left a file half
 * written. */
static void mention_killed(const cgsched_record *reply) {
    _cleanup_buffer_ Buffer ids = {0};
    size_t n;
    format_ids(reply, "killed", FAILURES_EXPLAINED, &ids);
    message(
        "task%s %s left processes running, which were killed\nto see which: cgsched show %" PRIu64,
        plural(cgsched_record_count(reply, "killed")), buffer_string(&ids),
        cgsched_record_ids(reply, "killed", &n)->first);
}

int wait_report(const Invocation *invocation, const cgsched_record *reply) {
    if (invocation->json)
        json_print(json_from_record(reply));
    else if (flag_given(invocation, "any") && cgsched_record_count(reply, "ended") > 0) {
        _cleanup_buffer_ Buffer ended = {0};
        format_ids(reply, "ended", 0, &ended);
        puts(buffer_string(&ended));
    }

    if (cgsched_record_count(reply, "killed") > 0)
        mention_killed(reply);
    if (cgsched_record_count(reply, "unsuccessful") == 0)
        return EXIT_SUCCESS;
    if (flag_given(invocation, "timeout"))
        cgsched_set_timeout(invocation->client, DETAILS_TIMEOUT_MS);
    explain_failures(invocation->client, reply);
    return EXIT_TASK_FAILED;
}

int wait_with_progress(Invocation *invocation, const ProgressHook *hook) {
    _cleanup_future_ cgsched_future *future = NULL;
    const cgsched_record *reply = NULL;
    int r = progress_wait(invocation, hook, &future);
    if (ferror(stdout))
        return EXIT_BROKEN;
    if (r >= 0)
        r = cgsched_future_check(future, &reply);
    if (r >= 0 && hook)
        r = hook->finish(invocation->client, hook->userdata);
    if (cgsched_record_int(reply, "cleaned", 0) > 0)
        return usage_error("some of the tasks were cleaned away during the wait");
    return r < 0 ? client_error(invocation->client, r) : wait_report(invocation, reply);
}
