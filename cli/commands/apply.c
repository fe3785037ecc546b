/* `cgsched apply`: makes the changes in a file of JSON steps, all or none. */
#include "base/text.h"
#include "cli/args/steps.h"
#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"

static void print_step(const cgsched_record *step) {
    _cleanup_buffer_ Buffer line = {0};
    const char *label = cgsched_record_string(step, "label");
    format_ids(step, "ids", 0, &line);
    if (line.size == 0)
        buffer_putc(&line, '-');
    if (label) {
        buffer_putc(&line, ' ');
        text_append_printable(&line, label, strlen(label));
    }
    puts(buffer_string(&line));
}

static int run_apply(Invocation *invocation) {
    _cleanup_record_ cgsched_record *reply = NULL;
    Error error;
    const InputFile file = {invocation->operands[0], flag_value(invocation, "encoding")};
    if (request_add_steps(invocation->request, file, &error) < 0)
        return usage_error("%s", error.message);
    int r = cgsched_apply(invocation->client, invocation->request, &reply);
    if (r < 0)
        return client_error(invocation->client, r);

    JsonStream stream = {0};
    const cgsched_record *step;
    for (size_t i = 0; (step = cgsched_record_at(reply, "steps", i)); i++) {
        if (invocation->json)
            json_stream_add(&stream, json_pack("{s:o,s:o}", "ids", json_from_key(step, "ids"),
                                               "label", json_from_key(step, "label")));
        else if (!flag_given(invocation, "dry-run"))
            print_step(step);
    }
    if (invocation->json)
        json_stream_end(&stream);
    return EXIT_SUCCESS;
}

static const FlagGroup apply_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            SWITCH("dry-run", 0, "check everything, but change nothing"),
            ENCODING_FLAG,
            {0},
        },
};

COMMAND(apply) = {
    .name = "apply",
    .section = SECTION_START,
    .summary = "Make many changes as one: all take effect, or none",
    .description =
        "FILE (- for stdin) has a JSON object on each line. Its \"op\" is submit (the "
        "default), cancel, set or expect, and its other keys are spelled like the flags. "
        "A submit can have a \"label\", which later steps may use as ids. For each step, "
        "its ids and label are printed.",
    .usage = "FILE",
    .operands = KIND_FILE,
    .min_operands = 1,
    .max_operands = 1,
    .groups = {&apply_flags},
    .examples = {{"echo '{\"label\": \"build\", \"argv\": [\"make\"], \"cpus\": 2}' > plan.jsonl",
                  NULL},
                 {"echo '{\"argv\": [\"make\", \"check\"], \"after\": \"build\"}' >> plan.jsonl",
                  NULL},
                 {"cgsched apply plan.jsonl", NULL}},
    .run = run_apply,
};
