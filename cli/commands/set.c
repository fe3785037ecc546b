/* `cgsched set`: changes the options of queued or running tasks. */
#include "cli/args/flags.h"
#include "cli/commands/steering.h"
#include "cli/output/message.h"

/* --name, --group and --queue are filters in other commands. Here they are moved to the changes,
 * unless nothing else selects the tasks. Returns whether any was moved. */
static bool move_labels(Invocation *invocation) {
    static const char *const labels[] = {"name", "group", "queue"};
    bool moved = false;
    if (invocation->n_operands == 0 && !flag_given(invocation, "all"))
        return false;

    for (size_t i = 0; i < ELEMENTSOF(labels); i++)
        if (flag_given(invocation, labels[i])) {
            cgsched_options_unset(invocation->request, labels[i]);
            cgsched_options_set(invocation->changes, labels[i], flag_value(invocation, labels[i]));
            moved = true;
        }
    return moved;
}

static int run_set(Invocation *invocation) {
    if (!move_labels(invocation) && !invocation_has_changes(invocation))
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
    .groups = {&limit_change_flags, &policy_change_flags, &message_flags, &selection_flags},
    .examples = {{"cgsched set --time 8h --mem 32G 7", "while it runs"},
                 {"cgsched set --group sweep --priority 10", "move a group to the front"},
                 {"cgsched set --name baseline 7", "rename it"}},
    .other_names = {"edit", "update", "modify", "renice"},
    .run = run_set,
};
