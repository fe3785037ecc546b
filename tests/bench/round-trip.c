/* Prints the mean seconds of one exchange with `cat`: over bare pipes, or as the actor named. */

#include <cgsched.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/clock.h"

#define EXCHANGES 2000

static void exchange_by_pipe(void) {
    int to[2], from[2];
    pid_t pid = pipe2(to, O_CLOEXEC) < 0 || pipe2(from, O_CLOEXEC) < 0 ? -1 : fork();
    if (pid < 0)
        err(EXIT_FAILURE, "cannot start cat");
    if (pid == 0) {
        dup2(to[0], STDIN_FILENO);
        dup2(from[1], STDOUT_FILENO);
        execlp("cat", "cat", NULL);
        _exit(EXIT_FAILURE);
    }

    char line[] = "x\n";
    for (int i = 0; i < EXCHANGES; i++)
        if (write(to[1], line, 2) != 2 || read(from[0], line, 2) != 2)
            err(EXIT_FAILURE, "cat does not answer");
}

static void exchange_by_call(const char *actor) {
    cgsched_client *client;
    if (cgsched_open(NULL, 0, &client) < 0)
        errx(EXIT_FAILURE, "cannot find the scheduler");
    for (int i = 0; i < EXCHANGES; i++) {
        cgsched_result *result;
        if (cgsched_call(client, actor, "x", 1, &result) < 0)
            errx(EXIT_FAILURE, "%s", cgsched_error_message(client));
        cgsched_result_free(result);
    }
    cgsched_close(client);
}

int main(int argc, char **argv) {
    usec_t start = clock_now(CLOCK_MONOTONIC);
    if (argc > 1)
        exchange_by_call(argv[1]);
    else
        exchange_by_pipe();
    printf("%.9f\n", usec_to_seconds(clock_now(CLOCK_MONOTONIC) - start) / EXCHANGES);
    return 0;
}
