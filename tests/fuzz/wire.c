/* The body of a D-Bus call, as any bytes, on its way to a normalized request. */

#include <sys/socket.h>

#include "protocol/dict-bus.h"
#include "protocol/options.h"
#include "tests/fuzz/fuzz.h"

#define GREETING "\0AUTH ANONYMOUS\r\nBEGIN\r\n"
/* The path "/", the member "M" and the signature "a{sv}", then the padding before the body. */
#define FIELDS "\1\1o\0\1\0\0\0/\0\0\0\0\0\0\0\3\1s\0\1\0\0\0M\0\0\0\0\0\0\0\10\1g\0\5a{sv}"
#define PADDING 5

static void send_call(int fd, const uint8_t *body, size_t size) {
    const uint32_t numbers[] = {htole32((uint32_t)size), htole32(1), htole32(sizeof(FIELDS))};
    _cleanup_buffer_ Buffer bytes = {0};
    buffer_append(&bytes, GREETING "l\1\0\1", sizeof(GREETING) + 3);
    buffer_append(&bytes, numbers, sizeof(numbers));
    buffer_append(&bytes, FIELDS, sizeof(FIELDS));
    buffer_append(&bytes, (char[PADDING]){0}, PADDING);
    buffer_append(&bytes, body, size);
    fd_write_all(fd, bytes.data, bytes.size);
}

static int on_call(sd_bus_message *message, void *seen, _unused_ sd_bus_error *unused) {
    _cleanup_dict_ Dict request = {0}, options = {0};
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    Error error = {0};
    *(bool *)seen = true;
    if (dict_read_bus(&request, message, &error) < 0) {
        assert(*error.message);
        return 1;
    }
    assert(dict_view(request.bytes.data, request.bytes.size, &(Dict){0}) >= 0);
    options_normalize(&(OptionSet){~0U, {"steps", "changes"}}, &request, NULL, &options, &error);
    assert(sd_bus_message_new_method_return(message, &reply) >= 0);
    dict_append_bus(&request, reply);
    return 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int pair[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    _cleanup_close_ int client = pair[1];
    _cleanup_(sd_bus_close_unrefp) sd_bus *bus = NULL;
    bool seen = false;
    send_call(client, data, size);

    assert(sd_bus_new(&bus) >= 0 && sd_bus_set_fd(bus, pair[0], pair[0]) >= 0);
    assert(sd_bus_set_server(bus, true, (sd_id128_t){.bytes = {1}}) >= 0);
    assert(sd_bus_set_anonymous(bus, true) >= 0 && sd_bus_start(bus) >= 0);
    assert(sd_bus_add_filter(bus, NULL, on_call, &seen) >= 0);
    while (!seen && sd_bus_process(bus, NULL) > 0) {
    }
    assert(seen);
    return 0;
}
