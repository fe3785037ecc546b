/* A user's program: runs one task through the installed library, and prints its id. */
#include <cgsched.h>
#include <inttypes.h>
#include <stdio.h>

int main(void) {
    cgsched_client *client;
    if (cgsched_open(NULL, 0, &client) < 0)
        return 1;

    char *argv[] = {"echo", "from C", NULL};
    cgsched_options *options = cgsched_options_new();
    cgsched_options_set_strings(options, "argv", argv);

    uint64_t id = 0;
    cgsched_result *result = NULL;
    int r = cgsched_submit_one(client, options, &id);
    if (r >= 0)
        r = cgsched_fetch(client, id, &result);
    if (r >= 0)
        printf("%" PRIu64 "\n", id);
    else
        fprintf(stderr, "%s\n", cgsched_error_message(client));

    cgsched_result_free(result);
    cgsched_options_free(options);
    cgsched_close(client);
    return r < 0;
}
