#include "cli/commands/steering.h"

#include "cli/output/cancel-rows.h"
#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"

#define RANGES_IN_MESSAGE 10

bool invocation_has_changes(const Invocation *invocation) {
    for (const FlagGroup *const *group = invocation->command->groups; *group; group++)
        for (const Flag *flag = (*group)->flags; (*group)->changes && flag->name; flag++)
            if (cgsched_options_has(invocation->changes, flag->key ?: flag->name))
                return true;
    return false;
}

int steer(Invocation *invocation, cgsched_operation *operation, const char *if_none,
          const char *if_spared) {
    _cleanup_record_ cgsched_record *reply = NULL;
    if (invocation_has_changes(invocation))
        cgsched_options_set_options(invocation->request, "changes", invocation->changes);
    int r = operation(invocation->client, invocation->request, &reply);
    if (r < 0)
        return client_error(invocation->client, r);

    _cleanup_buffer_ Buffer changed = {0}, spared = {0};
    format_ids(reply, "ids", 0, &changed);
    format_ids(reply, "spared", RANGES_IN_MESSAGE, &spared);
    if (invocation->json)
        json_print_ids(reply, "ids");
    else if (changed.size > 0)
        puts(changed.data);

    for (const char *const *warning = cgsched_record_strings(reply, "warnings");
         warning && *warning; warning++)
        message("%s", *warning);
    if (spared.size > 0 && if_spared)
        message("spared %s: %s", spared.data, if_spared);
    else if (changed.size == 0)
        message("nothing changed: %s", if_none);
    return EXIT_SUCCESS;
}

int cancel_and_print(Invocation *invocation, cgsched_operation *operation) {
    _cleanup_record_ cgsched_record *reply = NULL;
    bool force = flag_given(invocation, "force"), soft = flag_given(invocation, "soft");
    if (flag_given(invocation, "grace") && (force || soft))
        message("--grace has no effect beside --%s", force ? "force" : "soft");

    int r = operation(invocation->client, invocation->request, &reply);
    if (r < 0)
        return client_error(invocation->client, r);
    return print_cancelled(reply, invocation->json, !soft && !flag_given(invocation, "no-wait"));
}

bool filter_to_change(Invocation *invocation, const char *flag) {
    if (!flag_given(invocation, flag) ||
        (invocation->n_operands == 0 && !flag_given(invocation, "all")))
        return false;
    cgsched_options_unset(invocation->request, flag);
    cgsched_options_set(invocation->changes, flag, flag_value(invocation, flag));
    return true;
}
