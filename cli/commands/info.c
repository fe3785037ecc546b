/* `cgsched info`: shows which scheduler is in use, and where its files are. */
#include "cli/args/command.h"
#include "cli/output/facts.h"
#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"

static void print_quota(const cgsched_record *info, const char *label, const char *key) {
    const cgsched_record *quota = cgsched_record_child(cgsched_record_child(info, "quotas"), key);
    int64_t limit = cgsched_record_int(quota, "limit", 0);
    if (limit > 0)
        factf(label, "%s of %s used",
              format_size((uint64_t)cgsched_record_int(quota, "used", 0)).text,
              format_size((uint64_t)limit).text);
}

static void print_info(const cgsched_record *info) {
    fact_of("version", info, "version");
    factf("scheduler", "%s%s", cgsched_record_flag(info, "shared") ? "shared" : "private",
          cgsched_record_flag(info, "drained") ? ", drained" : "");
    fact_of("drained for", info, "drain_reason");
    fact("started", format_moment(cgsched_record_double(info, "started_at", 0)).text);
    fact_of("daemon", info, "pid");
    if (cgsched_record_flag(info, "keeper_outdated"))
        factf("keeper",
              "%" PRId64 ", of an older release; to replace it once no task runs: "
              "cgsched stop && cgsched start",
              cgsched_record_int(info, "keeper_pid", 0));
    else
        fact_of("keeper", info, "keeper_pid");
    fact_of("socket", info, "socket");
    fact_of("tracking", info, "tracking");
    fact_of("cgroup", info, "cgroup");
    fact_of("state", info, "state_dir");
    fact_of("data", info, "data_dir");
    fact_of("settings", info, "settings");
    for (uint64_t i = 0; i < cgsched_record_count(info, "overrides"); i++) {
        const cgsched_record *override = cgsched_record_at(info, "overrides", i);
        factf("pool", "%s; %s", cgsched_record_string(override, "message"),
              cgsched_record_string(override, "fix"));
    }
    fact_of("enforced", info, "enforced");
    fact_of("unfinished", info, "unfinished");
    fact("results", format_size((uint64_t)cgsched_record_int(info, "result_bytes", 0)).text);
    print_quota(info, "disk", "disk");
    print_quota(info, "daemon-mem", "daemon_mem");
    fact_of("this task", info, "task");
    if (cgsched_record_string(info, "warning"))
        message("%s", cgsched_record_string(info, "warning"));
}

static int run_info(Invocation *invocation) {
    _cleanup_record_ cgsched_record *info = NULL;
    int r = cgsched_info(invocation->client, &info);
    if (r < 0)
        return client_error(invocation->client, r);

    if (invocation->json) {
        json_t *object = json_from_record(info);
        json_fill(object,
                  (const char *[]){"pid", "keeper_pid", "version", "socket", "cgroup", NULL});
        json_print(object);
    } else
        print_info(info);
    return EXIT_SUCCESS;
}

COMMAND(info) = {
    .name = "info",
    .section = SECTION_SCHEDULER,
    .summary = "Show which scheduler this is, and where its files are",
    .examples = {{"cgsched info --json | jq -r .socket", NULL}},
    .run = run_info,
};
