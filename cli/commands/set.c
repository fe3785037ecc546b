/* `cgsched set`: changes the options of queued or running tasks. */
#include "cli/args/flags.h"
#include "cli/commands/steering.h"
#include "cli/output/message.h"

static int run_set(Invocation *invocation) {
    bool moved = filter_to_change(invocation, "name");
    moved |= filter_to_change(invocation, "group");
    moved |= filter_to_change(invocation, "queue");
    if (!moved && !invocation_has_changes(invocation))
        return usage_error("set what? Give a change, such as --priority 5 or --mem 8G");
    cgsched_options_set_options(invocation->request, "changes", invocation->changes);
    return steer(invocation, cgsched_set, "no task that can be changed was selected", NULL);
}

COMMAND(set) = {
    .name = "set",
    .section = SECTION_STEER,
    .summary = "Change the options of queued or running tasks",
    .description =
        "With IDS or --all, --name, --group and --queue are changes; without, they select. "
        "The ids that changed are printed.",
    .usage = "IDS",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .needs_selection = true,
    .groups = {&limit_change_flags, &policy_change_flags, &variable_change_flags, &message_flags,
               &selection_flags},
    .examples = {{"cgsched set --time 8h --mem 32G 7", "while it runs"},
                 {"cgsched set --group sweep --priority 10", "move a group to the front"},
                 {"cgsched set --name baseline 7", "rename it"}},
    .other_names = {"edit", "update", "modify", "renice"},
    .run = run_set,
};
