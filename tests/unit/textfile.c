/* base/textfile.c: encodings, byte order marks and line ends. */
#include "base/textfile.h"
#include "base/file.h"
#include "tests/support/expect.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static void decodes(const char *data, size_t size, const char *expected) {
    _cleanup_buffer_ Buffer text = {0};
    assert_int_equal(textfile_decode(data, size, NULL, TEXT_ANY_BYTES, &text, NULL), 0);
    assert_string_equal(buffer_string(&text), expected);
}

static void refuses(const char *data, size_t size, const char *message) {
    _cleanup_buffer_ Buffer text = {0};
    Error error = {0};
    assert_int_equal(textfile_decode(data, size, NULL, TEXT_ANY_BYTES, &text, &error), -EINVAL);
    assert_contains(error.message, message);
}

static void test_line_ends(_unused_ void **state) {
    decodes(BYTES(""), "");
    decodes(BYTES("a\n\nb\n"), "a\n\nb\n");
    decodes(BYTES("a\r\n\r\nb"), "a\n\nb\n");
    decodes(BYTES("a\r\rb\r"), "a\n\nb\n");
    decodes(BYTES("a\r\r\nb\r\r\n"), "a\nb\n");
    decodes(BYTES("a\r\n\x1a"), "a\n");
}

static void test_byte_order_marks(_unused_ void **state) {
    decodes(BYTES("\xef\xbb\xbf"), "");
    decodes(BYTES("\xef\xbb\xbfx\n\xef\xbb\xbfy\n"), "x\ny\n");
    decodes(BYTES("\xff\xfex\0\xe9\0\r\0\n\0"), "x\xc3\xa9\n");
    decodes(BYTES("\xfe\xff\xd8\x3d\xde\x00"), "\xf0\x9f\x98\x80\n");
    decodes(BYTES("\xff\xfe\0\0x\0\0\0"), "x\n");
}

static void converts(const char *data, size_t size, const char *encoding, TextFlags flags,
                     const char *expected) {
    _cleanup_buffer_ Buffer text = {0};
    assert_int_equal(textfile_decode(data, size, encoding, flags, &text, NULL), 0);
    assert_string_equal(buffer_string(&text), expected);
}

static void test_named_encodings(_unused_ void **state) {
    converts(BYTES("gr\xf6\xdf\x80"), "windows-1252", 0, "größ€\n");
    converts(BYTES("x\0\r\0\n\0y\0"), "UTF-16LE", 0, "x\ny\n");
    /* This converter holds a letter back, in case an accent follows. */
    converts(BYTES("ba"), "windows-1258", 0, "ba\n");
    /* A byte order mark overrides the named encoding. */
    converts(BYTES("\xef\xbb\xbfö"), "windows-1252", 0, "ö\n");
    converts(BYTES("\xff\xfe\xf6\0"), "windows-1252", 0, "ö\n");

    _cleanup_buffer_ Buffer text = {0};
    Error error = {0};
    assert_true(textfile_decode(BYTES("x"), "runic", 0, &text, &error) < 0);
    assert_contains(error.message, "the encoding 'runic' is not known");
}

static void test_line_ends_can_be_kept(_unused_ void **state) {
    converts(BYTES("a\r\nb\rc\nd"), NULL, TEXT_KEEP_LINE_ENDS, "a\r\nb\rc\nd\n");
}

static void test_other_bytes_stay_only_if_asked(_unused_ void **state) {
    decodes(BYTES("caf\xe9\n\xff"), "caf\xe9\n\xff\n");

    _cleanup_buffer_ Buffer text = {0};
    Error error = {0};
    assert_int_equal(textfile_decode(BYTES("tea\ncaf\xe9\n"), NULL, 0, &text, &error), -EINVAL);
    assert_contains(error.message, "line 2 is not text in the encoding UTF-8");
}

static void test_what_is_no_text(_unused_ void **state) {
    refuses(BYTES("x\r\ny\r\nzz\0z"), "line 3 is not text in the encoding UTF-8");
    refuses(BYTES("PK\3\4\0\0"), "line 1 is not text in the encoding UTF-8");
    refuses(BYTES("x\0y\0"), "line 1 is not text in the encoding UTF-8");
    refuses(BYTES("\xff\xfex\0\n\0\x00\xd8y\0"), "line 2 is not text in the encoding UTF-16");
    refuses(BYTES("\xff\xfex\0y"), "line 1 is not text in the encoding UTF-16");
}

static void test_errors_name_the_file(_unused_ void **state) {
    _cleanup_close_ int fd = memory_file("test", BYTES("one\0two\0"));
    _cleanup_buffer_ Buffer text = {0};
    Error error = {0};
    assert_int_equal(textfile_read(fd, "list.txt", 8, NULL, 0, &text, &error), -EINVAL);
    assert_contains(error.message, "list.txt: line 1");
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    assert_int_equal(textfile_read(fd, "list.txt", 7, NULL, 0, &text, &error), -E2BIG);
    assert_contains(error.message, "list.txt is too large");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_line_ends),
        cmocka_unit_test(test_byte_order_marks),
        cmocka_unit_test(test_named_encodings),
        cmocka_unit_test(test_line_ends_can_be_kept),
        cmocka_unit_test(test_other_bytes_stay_only_if_asked),
        cmocka_unit_test(test_what_is_no_text),
        cmocka_unit_test(test_errors_name_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
