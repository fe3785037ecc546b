/* The decoding of actors' answers, with the input split and cut short at every byte. */

#include "daemon/exec/actor/protocol.h"
#include "tests/support/expect.h"

#define CALL 7
#define BYTES(text) text, sizeof(text) - 1

static const struct {
    Protocol protocol;
    bool failed;
    const char *output;
    size_t size;
    const char *answer;
    size_t answer_size;
} samples[] = {
    {PROTOCOL_LINES, false, BYTES("\n"), BYTES("\n")},
    {PROTOCOL_LINES, false, BYTES("a\0\377\r\n"), BYTES("a\0\377\r\n")},
    {PROTOCOL_JSON, false, BYTES("{\"id\":7,\"output\":\"a\\u0000b\"}\r\n"), BYTES("a\0b\n")},
    {PROTOCOL_JSON, false, BYTES("{\"output\":null,\"id\":7.0}\n"), BYTES("null\n")},
    {PROTOCOL_JSON, false, BYTES("{\"id\":7,\"output\":1e2 ,\"x\":{}}\n"), BYTES("1e2\n")},
    {PROTOCOL_JSON, true, BYTES("{\"id\":7,\"output\":1,\"error\":[\"é\"]}\n"), BYTES("[\"é\"]")},
    {PROTOCOL_BINARY, false, BYTES("\7\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"), BYTES("")},
    {PROTOCOL_BINARY, true, BYTES("\7\0\0\0\0\0\0\0\1\0\0\0\2\0\0\0no"), BYTES("no")},
};

/* Decodes from a copy of exactly that size, so that a sanitizer sees any read past it. */
static int decode(Protocol protocol, const char *data, size_t size, size_t seen, Answer *ret) {
    _cleanup_free_ char *copy = memcpy(xcalloc(size, 1), data, size);
    return protocol_decode(protocol, CALL, copy, size, seen, ret, NULL);
}

static void test_answer_is_complete_at_its_last_byte(_unused_ void **state) {
    for (size_t i = 0; i < ELEMENTSOF(samples); i++)
        for (size_t seen = 0; seen < samples[i].size; seen++) {
            Answer answer = {0};
            if (seen > 0)
                assert_int_equal(decode(samples[i].protocol, samples[i].output, seen, 0, &answer),
                                 0);
            assert_int_equal(
                decode(samples[i].protocol, samples[i].output, samples[i].size, seen, &answer), 1);
            assert_int_equal(answer.failed, samples[i].failed);
            const Buffer *text = answer.failed ? &answer.error : &answer.bytes;
            assert_int_equal(text->size, samples[i].answer_size);
            assert_memory_equal(buffer_string(text), samples[i].answer, samples[i].answer_size + 1);
            answer_clear(&answer);
        }
}

static void test_one_byte_more_is_a_fault(_unused_ void **state) {
    for (size_t i = 0; i < ELEMENTSOF(samples); i++)
        assert_int_equal(
            decode(samples[i].protocol, samples[i].output, samples[i].size + 1, 0, &(Answer){0}),
            -EINVAL);
}

static void test_json_that_is_cut_short_is_a_fault(_unused_ void **state) {
    char line[] = "{\"id\": 7, \"output\": [\"a\", {\"b\": 1}]}";
    for (size_t size = strlen(line); size > 0; size--) {
        line[size - 1] = '\n';
        assert_int_equal(decode(PROTOCOL_JSON, line, size, 0, &(Answer){0}), -EINVAL);
    }
}

static void test_frame_past_the_limit_is_refused_from_its_header(_unused_ void **state) {
    assert_int_equal(
        decode(PROTOCOL_BINARY, BYTES("\7\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1"), 0, &(Answer){0}), 0);
    assert_int_equal(
        decode(PROTOCOL_BINARY, BYTES("\7\0\0\0\0\0\0\0\0\0\0\0\1\0\0\1"), 0, &(Answer){0}),
        -E2BIG);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_answer_is_complete_at_its_last_byte),
        cmocka_unit_test(test_one_byte_more_is_a_fault),
        cmocka_unit_test(test_json_that_is_cut_short_is_a_fault),
        cmocka_unit_test(test_frame_past_the_limit_is_refused_from_its_header),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
