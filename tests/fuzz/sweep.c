/* A sweep and its placeholders. Each line is KEY=VALUE, with commas between a list's items
 * and ^ for a newline. */

#include "protocol/sweep.h"
#include "cli/args/placeholders.h"
#include "protocol/limits.h"
#include "protocol/options.h"
#include "tests/fuzz/fuzz.h"

static void add_line(char *line, Dict *request) {
    const Option *option = option_find(strsep(&line, "="));
    if (!option || !line)
        return;
    for (char *p = line; (p = strchr(p, '^'));)
        *p = '\n';
    if (option->type != OPTION_LIST) {
        dict_add_string(request, option->key, line);
        return;
    }
    _cleanup_buffer_ Buffer list = {0};
    while (line)
        string_list_add(&list, strsep(&line, ","));
    dict_add_list(request, option->key, string_list_of(&list));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = fuzz_string(data, size);
    _cleanup_dict_ Dict request = {0}, options = {0};
    for (char *rest = text; rest;)
        add_line(strsep(&rest, "\n"), &request);

    _cleanup_(sweep_clear) Sweep sweep = {0};
    if (options_normalize(&(OptionSet){.groups = ~0U}, &request, NULL, &options, &(Error){0}) < 0 ||
        sweep_init(&sweep, &options, &(Error){0}) < 0)
        return 0;

    assert(sweep.n_rows <= LIMIT_REQUEST_TASKS);
    _cleanup_(placeholder_report_clear) PlaceholderReport report = {0};
    placeholders_check(&sweep, &options, &report, &(Error){0});
    /* Checking millions of indices is allowed, and only slow. */
    if (sweep.n_rows < 1000)
        sweep_check_script(&sweep, &options, &(Error){0});
    for (SweepQuoting quoting = SWEEP_SHELL; quoting <= SWEEP_SHELL_SHOWN; quoting++) {
        _cleanup_buffer_ Buffer command = {0};
        sweep_command(&sweep, 0, &options, quoting, &command);
        sweep_command(&sweep, saturating_sub(sweep.n_rows, 1), &options, quoting, &command);
        assert(command.size == 0 || command.data[command.size - 1] == '\0');
        sweep_variables(&sweep, 0, &options, &command);
    }
    return 0;
}
