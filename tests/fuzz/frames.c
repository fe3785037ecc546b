/* The keeper's channel, and the dictionaries that it and the store hold. */

#include <sys/socket.h>

#include "protocol/channel.h"
#include "tests/fuzz/fuzz.h"

#define DEPTH 8

static void read_entries(const Dict *dict, unsigned depth) {
    _cleanup_dict_ Dict copy = {0};
    DICT_FOREACH (entry, dict) {
        _cleanup_ids_ Ids ids = {0};
        const Dict inner = dict_entry_dict(&entry);
        dict_entry_ids(&entry, &ids);
        ids_normalize(&ids);
        assert(entry.value[entry.size] == '\0' && dict_has(dict, entry.key));
        assert(string_list_count(dict_get_list(dict, entry.key)) <= dict->bytes.size);
        dict_entry_double(&entry, 0);
        if (depth > 0)
            read_entries(&inner, depth - 1);
        dict_add(&copy, &entry);
    }
    assert(copy.bytes.size <= dict->bytes.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Dict dict;
    if (dict_view(data, size, &dict) >= 0)
        read_entries(&dict, DEPTH);

    int pair[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    _cleanup_(channel_freep) Channel *channel = channel_new(pair[0]);
    fd_write_all(pair[1], data, size);
    close(pair[1]);

    for (int r = 0; r >= 0 && channel_receive(channel) >= 0;)
        for (Message message; (r = channel_next(channel, &message)) > 0; message_clear(&message)) {
            read_entries(&message.dict, DEPTH);
            assert(message_take_fd(&message, "fd0") < 0);
        }
    return 0;
}
