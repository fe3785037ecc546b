#include "base/textfile.h"
#include "base/file.h"
#include "tests/support/expect.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static void decodes(const char *data, size_t size, const char *expected) {
    _cleanup_buffer_ Buffer text = {0};
    assert_int_equal(textfile_decode(data, size, &text, NULL), 0);
    assert_string_equal(buffer_string(&text), expected);
}

static void refuses(const char *data, size_t size, const char *message) {
    _cleanup_buffer_ Buffer text = {0};
    Error error = {0};
    assert_int_equal(textfile_decode(data, size, &text, &error), -EINVAL);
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

static void test_marks(_unused_ void **state) {
    decodes(BYTES("\xef\xbb\xbf"), "");
    decodes(BYTES("\xef\xbb\xbfx\n\xef\xbb\xbfy\n"), "x\ny\n");
    decodes(BYTES("\xff\xfex\0\xe9\0\r\0\n\0"), "x\xc3\xa9\n");
    decodes(BYTES("\xfe\xff\xd8\x3d\xde\x00"), "\xf0\x9f\x98\x80\n");
    decodes(BYTES("\xff\xfe\0\0x\0\0\0"), "x\n");
}

static void test_utf16_without_a_mark(_unused_ void **state) {
    decodes(BYTES("x\0y\0"), "xy\n");
    decodes(BYTES("\0x\0\n\0y"), "x\ny\n");
    decodes(BYTES("\xe5\x65\x2c\x67\x9e\x8a\n\0"), "\xe6\x97\xa5\xe6\x9c\xac\xe8\xaa\x9e\n");
}

static void test_other_bytes_stay(_unused_ void **state) {
    decodes(BYTES("caf\xe9\n\xff"), "caf\xe9\n\xff\n");
}

static void test_what_is_no_text(_unused_ void **state) {
    refuses(BYTES("one\0two\0"), "line 1 has a NUL");
    refuses(BYTES("x\r\ny\r\nzz\0z"), "line 3 has a NUL");
    refuses(BYTES("PK\3\4\0\0"), "save it as CSV");
    refuses(BYTES("\xff\xfex\0\n\0\x00\xd8y\0"), "line 2 is not valid UTF-16LE");
    refuses(BYTES("\xff\xfex\0y"), "line 1 is not valid UTF-16LE");
}

static void test_errors_name_the_file(_unused_ void **state) {
    _cleanup_close_ int fd = memory_file("test", BYTES("one\0two\0"));
    _cleanup_buffer_ Buffer text = {0};
    Error error = {0};
    assert_int_equal(textfile_read(fd, "list.txt", 8, &text, &error), -EINVAL);
    assert_contains(error.message, "list.txt: line 1");
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    assert_int_equal(textfile_read(fd, "list.txt", 7, &text, &error), -E2BIG);
    assert_contains(error.message, "list.txt is larger than");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_line_ends),
        cmocka_unit_test(test_marks),
        cmocka_unit_test(test_utf16_without_a_mark),
        cmocka_unit_test(test_other_bytes_stay),
        cmocka_unit_test(test_what_is_no_text),
        cmocka_unit_test(test_errors_name_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
