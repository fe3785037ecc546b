/* `cgsched reload`: applies the settings file to the running scheduler. */
#include "cli/args/command.h"
#include "cli/output/json.h"
#include "cli/output/message.h"

static int run_reload(Invocation *invocation) {
    _cleanup_record_ cgsched_record *reply = NULL;
    bool only_checks = flag_given(invocation, "check");
    int r = only_checks ? cgsched_check_settings(invocation->client,
                                                 invocation->json ? STDERR_FILENO : STDOUT_FILENO)
                        : cgsched_reload(invocation->client, &reply);
    if (r < 0)
        return client_error(invocation->client, r);
    if (only_checks && invocation->json)
        json_print(json_pack("{s:b}", "ok", r == 0));
    if (only_checks)
        return r;

    for (const char *const *warning = cgsched_record_strings(reply, "warnings");
         warning && *warning; warning++)
        message("%s", *warning);
    if (invocation->json)
        json_print(json_from_record(reply));
    return EXIT_SUCCESS;
}

static const FlagGroup reload_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            SWITCH("check", 0, "only check the file; it needs no daemon", .local = true),
            {0},
        },
};

COMMAND(reload) = {
    .name = "reload",
    .section = SECTION_SCHEDULER,
    .summary = "Apply the settings file without a restart",
    .description = "If the file has a fault, the old settings stay. Running tasks go on, and "
                   "queued ones keep the limits that they were given.",
    .groups = {&reload_flags},
    .examples = {{"cgsched reload --check && cgsched reload", NULL}},
    .other_names = {"reconfigure"},
    .run = run_reload,
};
