/* `cgsched report`: writes a web page about what ran. The work is done in cli/report/. */
#include <fcntl.h>

#include "base/file.h"
#include "cli/args/flags.h"
#include "cli/output/message.h"
#include "cli/report/report.h"

static int write_file(const char *path, const Buffer *text) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
    if (fd < 0)
        return usage_error("cannot write %s: %s", path, strerror(errno));
    int r = fd_write_all(fd, text->data, text->size);
    if (close(fd) < 0 && r >= 0)
        r = -errno;
    if (r < 0)
        message("cannot write %s: %s", path, strerror(-r));
    return r < 0 ? EXIT_BROKEN : EXIT_SUCCESS;
}

static int run_report(Invocation *invocation) {
    const char *path = flag_value(invocation, "output");
    if (!path && !invocation->json && isatty(STDOUT_FILENO))
        return usage_error("the report is a web page, so name a file for it\n"
                           "cgsched report -o report.html");
    if (path && invocation->json)
        return usage_error("--output and --json exclude each other");

    json_t *data = NULL;
    int r = report_gather(invocation->client, invocation->request, &data);
    if (r < 0)
        return client_error(invocation->client, r);
    if (invocation->json) {
        json_print(data);
        return EXIT_SUCCESS;
    }

    _cleanup_buffer_ Buffer page = {0};
    report_render(data, &page);
    json_decref(data);
    if (path && !streq(path, "-"))
        return write_file(path, &page);
    fwrite(page.data, 1, page.size, stdout);
    return EXIT_SUCCESS;
}

static const FlagGroup report_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            VALUED("output", 'o', "FILE", KIND_FILE, "write the page here (default: stdout)",
                   .local = true),
            {0},
        },
};

COMMAND(report) = {
    .name = "report",
    .section = SECTION_WATCH,
    .summary = "Write a web page about what ran",
    .description = "The page needs no other file and no network. It has results against "
                   "parameters, a timeline, use over time, "
                   "the critical path, the failures, and what tasks asked for against what they "
                   "used. With --json its data is printed instead.",
    .usage = "[IDS]",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .groups = {&report_flags, &selection_flags},
    .examples = {{"cgsched report -o report.html", NULL},
                 {"cgsched report -o sweep.html --group sweep", NULL}},
    .other_names = {"timeline"},
    .run = run_report,
};
