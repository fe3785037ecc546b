#include "tests/support/stand-in-daemon.h"

#include <stdio.h>
#include <sys/wait.h>

#include "base/socket.h"

Sandbox *sandbox;
Channel *keeper;
Message heard;
Dict request;

const Dict *hear(const char *op) {
    message_clear(&heard);
    assert_int_equal(channel_wait(keeper, PATIENCE_MSEC, &heard), 0);
    assert_string_equal(dict_get_string(&heard.dict, "op"), op);
    return &heard.dict;
}

uint64_t reconnect(void) {
    int fd;
    channel_free(TAKE_PTR(keeper));
    WAIT_UNTIL((fd = socket_connect("keeper")) >= 0);
    keeper = channel_new(fd);
    const Dict *hello = hear(KEEPER_HELLO);
    assert_int_equal(dict_get_int(hello, "protocol", 0), KEEPER_PROTOCOL);
    assert_string_equal(dict_get_string(hello, "root"), sandbox->cgroup_path.data);
    return dict_get_uint(hello, "attempts", UINT64_MAX);
}

pid_t begin(void **state) {
    sandbox = sandbox_of(state);
    pid_t pid = sandbox_start_keeper(sandbox);
    assert_int_equal(reconnect(), 0);
    hear(KEEPER_READY);
    return pid;
}

int keeper_teardown(void **state) {
    message_clear(&heard);
    dict_clear(&request);
    channel_free(TAKE_PTR(keeper));
    return sandbox_teardown(state);
}

Cgroup cgroup_of(const char *name) {
    static char path[64];
    snprintf(path, sizeof(path), "tasks/%s", name);
    return cgroup_at(sandbox->cgroup_fd, path);
}

void say(const char *op, const char *name, Descriptors *descriptors) {
    dict_add_text(&request, "op", op);
    dict_add_text(&request, "name", name);
    assert_int_equal(channel_queue(keeper, &request, descriptors), 0);
    assert_int_equal(channel_flush(keeper), 0);
    dict_clear(&request);
}

void start_with(const char *name, const char *script, Descriptors *descriptors) {
    assert_int_equal(cgroup_ensure(cgroup_of(name)), 0);
    dict_add_strv(&request, "argv", (char *[]){"sh", "-c", (char *)script, NULL});
    dict_add_string(&request, "cwd", sandbox->folder);
    say(KEEPER_START, name, descriptors);
}

void start(const char *name, const char *script) {
    start_with(name, script, NULL);
}

const Dict *hear_end(const char *name) {
    const Dict *state;
    do
        state = hear(KEEPER_STATE);
    while (!dict_has(state, "status"));
    assert_string_equal(dict_get_string(state, "name"), name);
    return state;
}

void expect_exit(const char *name, int code) {
    assert_int_equal(dict_get_int(hear_end(name), "status", -1), W_EXITCODE(code, 0));
}

void expect_failure(const char *name, StartStep step, int cause, const char *subject) {
    const Dict *state = hear_end(name);
    assert_int_equal(dict_get_int(state, "step", STEP_NONE), step);
    assert_int_equal(dict_get_int(state, "errno", 0), cause);
    assert_string_equal(dict_get_string(state, "subject"), subject);
}
