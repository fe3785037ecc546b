/* run-pipeline: uses the options for repeated work through the library. Task 1 copies the file "in"
 * to "out", 2 follows its tree, 3 is 1 again, and 4 recurs. Before 4, it retries 1 and 2. */
#include <cgsched.h>
#include <stdio.h>
#include <stdlib.h>

static cgsched_client *client;

static void check(int r) {
    if (r >= 0)
        return;
    fprintf(stderr, "%s\n", cgsched_error_message(client));
    exit(1);
}

static cgsched_options *shell_line(char *line) {
    cgsched_options *options = cgsched_options_new();
    cgsched_options_set_strings(options, "argv", (char *[]){"sh", "-c", line, NULL});
    return options;
}

static void call(cgsched_operation *operation, cgsched_options *options) {
    check(operation(client, options, NULL));
    cgsched_options_free(options);
}

static cgsched_options *selection(const char *ids) {
    cgsched_options *options = cgsched_options_new();
    cgsched_options_set(options, "ids", ids);
    return options;
}

static void submit_copy(void) {
    cgsched_options *options = shell_line("echo $(cat in) $WORD >out");
    cgsched_options_set_strings(options, "reads", (char *[]){"in", NULL});
    cgsched_options_set_strings(options, "writes", (char *[]){"out", NULL});
    call(cgsched_submit, options);
}

int main(void) {
    if (cgsched_open(NULL, 0, &client) < 0)
        return 2;

    submit_copy();
    cgsched_options *options = shell_line("cat out >>gathered");
    cgsched_options_set(options, "after-tree", "1");
    call(cgsched_submit, options);
    call(cgsched_wait, selection("2"));
    submit_copy();
    call(cgsched_wait, selection("3"));

    cgsched_options *changes = cgsched_options_new();
    cgsched_options_set_strings(changes, "env", (char *[]){"WORD=again", NULL});
    options = selection("1");
    cgsched_options_set_flag(options, "downstream", true);
    cgsched_options_set_options(options, "changes", changes);
    cgsched_options_free(changes);
    call(cgsched_retry, options);
    call(cgsched_wait, selection("2"));

    options = shell_line("true");
    cgsched_options_set_int(options, "every", 86400);
    cgsched_options_set_int(options, "begin", 4000000000);
    call(cgsched_submit, options);
    cgsched_close(client);
    return 0;
}
