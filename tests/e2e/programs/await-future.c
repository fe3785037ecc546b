/* await-future IDS: registers a future, says so, and polls its descriptor until the tasks end. */

#include <cgsched.h>
#include <poll.h>
#include <stdio.h>

int main(int argc, char **argv) {
    cgsched_client *client;
    if (argc != 2 || cgsched_open(NULL, 0, &client) < 0)
        return 2;

    cgsched_future *future = NULL;
    cgsched_options *selection = cgsched_options_new();
    cgsched_options_set(selection, "ids", argv[1]);
    int r = cgsched_future_new(client, selection, &future);
    if (r >= 0) {
        puts("registered");
        fflush(stdout);
        while ((r = cgsched_future_check(future, NULL)) == 0)
            poll(&(struct pollfd){.fd = cgsched_future_fd(future), .events = POLLIN}, 1, -1);
    }
    if (r < 0)
        puts(cgsched_error_message(client));

    cgsched_future_free(future);
    cgsched_options_free(selection);
    cgsched_close(client);
    return r < 0;
}
