/* `cgsched keep`: guards results against eviction and cleaning. */
#include "cli/args/flags.h"
#include "cli/commands/steering.h"

static int run_keep(Invocation *invocation) {
    return steer(invocation, cgsched_keep, "they are that way already", NULL);
}

static const FlagGroup keep_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            SWITCH("release", 0, "stop guarding them"),
            {0},
        },
};

COMMAND(keep) = {
    .name = "keep",
    .section = SECTION_RESULTS,
    .summary = "Guard results against eviction and cleaning",
    .description = "The ids that changed are printed.",
    .usage = "IDS",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .needs_selection = true,
    .groups = {&keep_flags, &selection_flags},
    .examples = {{"cgsched keep 7", NULL}, {"cgsched keep --release --all", NULL}},
    .other_names = {"pin"},
    .run = run_keep,
};
