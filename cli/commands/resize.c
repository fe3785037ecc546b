/* `cgsched resize`: changes how many CPUs the calling task holds. */
#include "base/units.h"
#include "cli/args/command.h"
#include "cli/output/message.h"

static int run_resize(Invocation *invocation) {
    uint64_t milli;
    if (parse_milli(flag_value(invocation, "cpus") ?: "", &milli, NULL) < 0)
        return usage_error("to how many? Write cgsched resize --cpus N");
    int r = cgsched_resize(invocation->client, (double)milli / MILLI);
    return r < 0 ? client_error(invocation->client, r) : EXIT_SUCCESS;
}

static const FlagGroup resize_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            VALUED("cpus", 'c', "N", KIND_TEXT, "how many to hold from now on"),
            {0},
        },
};

COMMAND(resize) = {
    .name = "resize",
    .section = SECTION_TASK,
    .summary = "Give back CPUs of this task, or take more",
    .description = "It returns once the task holds that many.",
    .groups = {&resize_flags},
    .examples = {{"make -j8 && cgsched resize --cpus 1 && make install", NULL}},
    .run = run_resize,
};
