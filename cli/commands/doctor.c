/* `cgsched doctor`: checks what this machine can enforce. */
#include "cli/args/command.h"
#include "cli/output/message.h"

static int run_doctor(Invocation *invocation) {
    int r = cgsched_doctor(invocation->client, invocation->json, STDOUT_FILENO);
    return r < 0 ? client_error(invocation->client, r) : r;
}

COMMAND(doctor) = {
    .name = "doctor",
    .section = SECTION_SCHEDULER,
    .summary = "Check what this machine can enforce, and say how to fix the rest",
    .description = "It starts no daemon.",
    .examples = {{"cgsched doctor", NULL}},
    .run = run_doctor,
};
