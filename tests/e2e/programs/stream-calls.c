/* stream-calls ACTOR: as a driver, sends each line of stdin as a call through a stream, and prints
 * the ends in the order of the lines.
 *
 * A line may begin with words that end in a colon: "<N:" takes line N as an input, and "KEY=VALUE:"
 * sets an option. */
#include <cgsched.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_INPUTS 8

static int64_t submit(cgsched_stream *stream, const char *actor, char *line) {
    cgsched_options *options = cgsched_options_new();
    int64_t inputs[MOST_INPUTS];
    size_t n = 0;
    cgsched_options_set(options, "actor", actor);
    for (size_t size; (size = strcspn(line, " :")) > 0 && line[size] == ':'; line += size + 1) {
        line[size] = '\0';
        char *value = line;
        if (*line == '<' && n < MOST_INPUTS)
            inputs[n++] = -strtoll(line + 1, NULL, 10);
        else if (strsep(&value, "="))
            cgsched_options_set(options, line, value ?: "");
    }
    int64_t ticket = cgsched_stream_submit(stream, options, line, strcspn(line, "\n"), inputs, n);
    cgsched_options_free(options);
    return ticket;
}

static char *describe(const cgsched_end *end) {
    char *text;
    int size = end->data ? (int)end->size : 0;
    size -= size > 0 && ((const char *)end->data)[size - 1] == '\n';
    if (asprintf(&text, "%s %s %" PRIu64 " %.*s",
                 end->error ? strrchr(end->error, '.') + 1 : "done", end->reason ?: "-", end->size,
                 size, end->data ? (const char *)end->data : "") < 0)
        exit(EXIT_FAILURE);
    return text;
}

int main(int argc, char **argv) {
    cgsched_client *client = NULL;
    cgsched_stream *stream = NULL;
    uint64_t driver;
    int64_t n = 0;
    char line[4096];
    if (argc != 2 || cgsched_open(NULL, 0, &client) < 0)
        return EXIT_FAILURE;
    if (cgsched_driver_begin(client, &driver) < 0 ||
        cgsched_stream_new(client, driver, &stream) < 0)
        n = -1;
    while (n >= 0 && fgets(line, sizeof(line), stdin))
        n = submit(stream, argv[1], line);
    if (n < 0)
        fprintf(stderr, "%s\n", cgsched_error_message(client));

    char **ends = n > 0 ? calloc((size_t)n, sizeof(*ends)) : NULL;
    for (int64_t left = n; ends && left > 0;) {
        poll(&(struct pollfd){cgsched_fd(client), POLLIN, 0}, 1, -1);
        cgsched_process(client);
        for (const cgsched_end *end; (end = cgsched_stream_next(stream)); left--)
            ends[end->ticket - 1] = describe(end);
    }
    for (int64_t i = 0; ends && i < n; i++) {
        puts(ends[i]);
        free(ends[i]);
    }
    free(ends);
    cgsched_stream_free(stream);
    cgsched_close(client);
    return n < 0;
}
