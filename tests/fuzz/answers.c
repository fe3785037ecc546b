/* What a worker writes, under each protocol. */

#include "daemon/exec/actor/protocol.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_buffer_ Buffer output = {0};
    buffer_append(&output, data, size);
    for (Protocol protocol = 0; size > 0 && protocol < PROTOCOL_COUNT; protocol++) {
        Answer answer = {0};
        Error error = {0};
        int r = protocol_decode(protocol, 7, output.data, size, 0, &answer, &error);
        assert(r >= 0 || *error.message);
        assert(answer.bytes.size + answer.error.size <= size);
        answer_clear(&answer);

        _cleanup_buffer_ Buffer call = {0};
        if (actor_check_input(protocol, output.data, size, NULL) >= 0)
            protocol_encode(protocol, 7, output.data, size, &call);
    }
    return 0;
}
