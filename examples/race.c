/* Runs each argument as a shell line, and prints the result of the first that succeeds. The program
 * is a driver, so the others are cancelled when it ends, however it ends. As a task, it also gives
 * up when it is cancelled softly.
 *
 *     cc race.c $(pkg-config --cflags --libs cgsched) -o race
 *     ./race './anneal >$CGSCHED_RESULT' './branch-and-bound >$CGSCHED_RESULT'
 */
#include <cgsched.h>
#include <poll.h>
#include <stdio.h>

typedef struct Race {
    int n_left;
    uint64_t winner;
} Race;

static void on_end(cgsched_future *future, void *userdata) {
    Race *race = userdata;
    const cgsched_record *reply;
    size_t n;
    race->n_left--;
    if (race->winner == 0 && cgsched_future_check(future, &reply) > 0 &&
        cgsched_record_count(reply, "unsuccessful") == 0)
        race->winner = cgsched_record_ids(reply, "ended", &n)->first;
}

static int enter(cgsched_client *client, const char *line, Race *race) {
    cgsched_options *task = cgsched_options_new(), *selection = cgsched_options_new();
    uint64_t id;
    cgsched_options_set(task, "argv", line);
    cgsched_options_set_flag(task, "shell", true);
    int r = cgsched_submit_one(client, task, &id);
    if (r >= 0) {
        cgsched_options_set_ids(selection, "ids", &(cgsched_range){id, id}, 1);
        r = cgsched_future_call(client, selection, on_end, race, NULL);
    }
    race->n_left += r >= 0;
    cgsched_options_free(selection);
    cgsched_options_free(task);
    return r;
}

static int await_winner(cgsched_client *client, Race *race) {
    /* Only a task has a cancel token. A task keeps its CPUs while it waits on futures, so it gives
     * them to the competitors here. */
    cgsched_future *token = NULL;
    int r = cgsched_cancel_token(client, &token) < 0 ? 0 : cgsched_resize(client, 0);

    while (r >= 0 && (r = cgsched_process(client)) >= 0 && race->n_left > 0 && race->winner == 0) {
        if (token && cgsched_future_check(token, NULL) != 0)
            break;
        struct pollfd fds[] = {
            {.fd = cgsched_fd(client), .events = POLLIN},
            {.fd = token ? cgsched_future_fd(token) : -1, .events = POLLIN},
        };
        poll(fds, 2, -1);
    }
    cgsched_future_free(token);
    return r;
}

static int print_result(cgsched_client *client, uint64_t id) {
    cgsched_result *result = NULL;
    const void *data;
    int r = cgsched_fetch(client, id, &result);
    if (r >= 0 && (r = cgsched_result_map(result, &data)) >= 0)
        fwrite(data, 1, cgsched_result_size(result), stdout);
    cgsched_result_free(result);
    return r;
}

int main(int argc, char **argv) {
    cgsched_client *client;
    Race race = {0};
    if (cgsched_open(NULL, 0, &client) < 0)
        return 1;

    int r = cgsched_driver_begin(client, NULL);
    for (int i = 1; i < argc && r >= 0; i++)
        r = enter(client, argv[i], &race);
    if (r >= 0)
        r = await_winner(client, &race);
    if (r >= 0 && race.winner > 0)
        r = print_result(client, race.winner);

    if (r < 0)
        fprintf(stderr, "%s\n", cgsched_error_message(client));
    else if (race.winner == 0)
        fputs(race.n_left > 0 ? "asked to stop\n" : "none succeeded\n", stderr);
    cgsched_close(client);
    return r < 0 || race.winner == 0;
}
