/* The real server and core, given a call for each line: a method, then its request.
 *
 *     Submit argv=@echo,a cpus=#2 hold=yes     "@" begins a list and "#" an integer
 *     Set ids=1 changes={ priority=3 ;         ";" ends a dictionary
 *     Apply steps={ op=cancel ids=1 ; { op=expect ids=2 ;
 *
 * There is no executor, so no command is run: a task runs until a line that is empty. */

#include <sys/socket.h>

#include "daemon/bus/listener.h"
#include "daemon/bus/methods/methods.h"
#include "proctrack/tree.h"
#include "protocol/dict-bus.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/rig.h"
#include "tests/support/scratch.h"

#define MAX_DEPTH 4
#define MAX_TASKS 200
#define TURNS_PER_CALL 3

static void *folder;
static Settings settings;
static Gpus *gpus;
static ServerConfig with; /* its loop and its store, which is never written, serve all inputs */

static void read_dict(char **words, unsigned depth, Dict *out);

static void read_nested(const char *key, char **words, unsigned depth, Dict *out) {
    _cleanup_dict_ Dict array = {0};
    do {
        _cleanup_dict_ Dict item = {0};
        read_dict(words, depth + 1, &item);
        if (!streq(key, "steps")) {
            dict_add_dict(out, key, &item);
            return;
        }
        dict_push(&array, &item);
    } while (*words && startswith(*words, "{ ") && strsep(words, " "));
    dict_add_array(out, key, &array);
}

static void read_dict(char **words, unsigned depth, Dict *out) {
    for (char *value; (value = strsep(words, " ")) && !streq(value, ";");) {
        _cleanup_buffer_ Buffer list = {0};
        const char *key = strsep(&value, "=");
        if (!value || strlen(key) > UINT8_MAX)
            continue;
        if (*value == '{' && depth < MAX_DEPTH)
            read_nested(key, words, depth, out);
        else if (*value == '#')
            dict_add_int(out, key, strtoll(value + 1, NULL, 0));
        else if (*value == '@') {
            for (value++; value;)
                string_list_add(&list, strsep(&value, ","));
            dict_add_list(out, key, string_list_of(&list));
        } else
            dict_add_string(out, key, value);
    }
}

static void send_line(sd_bus *bus, char *line) {
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *call = NULL;
    _cleanup_dict_ Dict request = {0};
    const char *method = strsep(&line, " ");
    read_dict(&line, 0, &request);
    if (sd_bus_message_new_method_call(bus, &call, NULL, BUS_PATH, BUS_INTERFACE, method) >= 0 &&
        dict_append_bus(&request, call) >= 0)
        sd_bus_send(bus, call, &(uint64_t){0});
}

static void turn(Server *server, sd_bus *client) {
    while (sd_bus_process(client, NULL) > 0) {
    }
    loop_turn(with.loop, false);
    rig_turn(with.core);
    core_stored(with.core);
    server_answer(server, NULL);
    history_run(with.history);
    server_flush(server);
}

static void end_a_task(int code) {
    const Attempt *attempt = LIST_FIRST(&with.core->attempts, Attempt, link);
    if (attempt)
        rig_exit(with.core, attempt->id, code);
}

static const Proctrack *proctrack(_unused_ void *userdata) {
    static const Proctrack none = {&proctrack_cgroups, -1, (char *)"/nowhere/tasks", 0};
    return &none;
}

static void describe(_unused_ void *userdata, _unused_ Dict *info) {
}

static int configure(_unused_ void *userdata, _unused_ const Dict *request, _unused_ Error *error) {
    return 0;
}

static int reload(_unused_ void *userdata, _unused_ Settings *fresh, _unused_ Error *error) {
    return 0;
}

static void bound_owner(_unused_ void *userdata, Owner *owner) {
    owner->ledger.limit[QUOTA_TASKS] = MAX_TASKS;
}

static void tear_down(void) {
    gpus_free(gpus);
    store_free(with.store);
    loop_free(with.loop);
    scratch_teardown(&folder);
}

static void set_up(void) {
    _cleanup_(core_freep) Core *core = rig_new();
    assert(scratch_setup(&folder) == 0 && loop_new(&with.loop, NULL) >= 0);
    assert(store_open(with.loop, folder, core, &with.store, NULL) >= 0);
    assert(gpus_new(&settings, &gpus, NULL) >= 0);
    with.gpus = gpus;
    with.settings = &settings;
    with.methods = bus_methods;
    with.host = (Host){proctrack, describe, configure, NULL, "/nowhere/cgsched.conf", reload};
    atexit(tear_down);
}

static sd_bus *connect_to(Server *server) {
    int pair[2];
    sd_bus *bus;
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    listener_add_client(server, pair[0], true);
    assert(sd_bus_new(&bus) >= 0 && sd_bus_set_fd(bus, pair[1], pair[1]) >= 0);
    assert(sd_bus_start(bus) >= 0);
    while (sd_bus_is_ready(bus) <= 0)
        turn(server, bus);
    return bus;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!folder)
        set_up();
    Server *server;
    with.core = rig_new();
    with.core->machine.n_gpus = 0;
    with.core->policy.history_cache = UINT64_MAX;
    with.core->policy.configure_owner = bound_owner;
    assert(data_new(&(DataConfig){with.loop, folder, &settings, false}, &with.data, NULL) >= 0);
    assert(runner_new(&(RunnerConfig){.loop = with.loop, .data = with.data}, &with.runner, NULL) >=
           0);
    assert(history_new(with.loop, with.core, with.store, &with.history, NULL) >= 0);
    data_set_history(with.data, with.history);
    runner_set_core(with.runner, with.core);
    assert(server_new(&with, &server, NULL) >= 0);
    sd_bus *client = connect_to(server);

    _cleanup_free_ char *text = fuzz_string(data, size);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (*line)
            send_line(client, line);
        else
            end_a_task((int)(line - text) % 2);
        for (unsigned i = 0; i < TURNS_PER_CALL; i++)
            turn(server, client);
    }

    sd_bus_close_unref(client);
    server_close(server);
    history_close(with.history);
    runner_free(with.runner);
    data_free(with.data);
    server_free(server);
    history_free(with.history);
    core_free(with.core);
    return 0;
}
