/* Values as people write them: sizes, times, shares, ids and options. */

#include "base/text.h"
#include "base/units.h"
#include "protocol/options.h"
#include "tests/support/expect.h"

typedef int Parser(const char *text, uint64_t *ret, Error *error);

static void parses(Parser *parse, const char *text, uint64_t expected) {
    uint64_t value = 0;
    assert_int_equal(parse(text, &value, NULL), 0);
    assert_int_equal(value, expected);
}

static void refuses(Parser *parse, const char *text, const char *message) {
    uint64_t value;
    Error error = {0};
    assert_int_equal(parse(text, &value, &error), -EINVAL);
    assert_contains(error.message, text);
    assert_contains(error.message, message);
}

static void test_sizes(_unused_ void **state) {
    parses(parse_size, "0", 0);
    parses(parse_size, "512M", 536870912);
    parses(parse_size, "4GiB", 4294967296);
    parses(parse_size, "1.5g", 1610612736);
    parses(parse_size, "2 kb", 2048);
    refuses(parse_size, "512", "512M or 512G");
    refuses(parse_size, "-1G", "not a size");
    refuses(parse_size, "4Gb/s", "not a size");
    refuses(parse_size, "1,5G", "not a size");
    refuses(parse_size, "8E", "too large");
    refuses(parse_size, "99999999999999999999999999999999999999999K", "too large");
    assert_string_equal(format_size(2254857830).text, "2.1G");
    assert_string_equal(format_size(0).text, "0B");
}

static void test_times(_unused_ void **state) {
    parses(parse_duration, "100ms", 100000);
    parses(parse_duration, "1h30m", 5400000000);
    parses(parse_duration, "01:30:00", 5400000000);
    parses(parse_duration, "1.5 hours", 5400000000);
    parses(parse_duration, "2-00:00:01", 172801000000);
    refuses(parse_duration, "30", "30s, 30m or 30h");
    refuses(parse_duration, "10:30", "not a time");
    refuses(parse_duration, "1h30", "not a time");
    refuses(parse_duration, "99999999999d", "too large");
    assert_string_equal(format_duration(5400000000).text, "1h30m");
    assert_string_equal(format_duration(1500000).text, "1.5s");
    assert_string_equal(format_duration(100000).text, "100ms");
}

static void test_shares(_unused_ void **state) {
    parses(parse_milli, "2", 2000);
    parses(parse_milli, ".25", 250);
    parses(parse_milli, "0.3333", 333);
    refuses(parse_milli, "0.0001", "smallest share");
    refuses(parse_milli, "1e3", "not a number");
    assert_string_equal(format_milli(10000).text, "10");
    assert_string_equal(format_milli(0).text, "0");
    assert_string_equal(format_milli(100000).text, "100");
    assert_string_equal(format_milli(999366666999992010).text, "999366666999992.01");
}

static void test_ids(_unused_ void **state) {
    _cleanup_ids_ Ids ids = {0};
    _cleanup_buffer_ Buffer given = {0}, sorted = {0};
    const Ids last = {.ranges = &(IdRange){20, 22}, .n = 1};
    assert_int_equal(ids_parse(&ids, "9,3-5 last\n4,6", &last, NULL), 0);
    ids_format(&ids, 0, &given);
    assert_string_equal(given.data, "9,3-5,20-22,4,6");
    ids_normalize(&ids);
    ids_format(&ids, 2, &sorted);
    assert_string_equal(sorted.data, "3-6,9,...");
    assert_int_equal(ids_count(&ids), 8);
    assert_true(ids_contains(&ids, 21));
    assert_false(ids_contains(&ids, 7));

    static const char *const bad[] = {"", "0", "-3", "3-", "5-3", "7x", "99999999999999999999"};
    for (size_t i = 0; i < ELEMENTSOF(bad); i++)
        assert_int_equal(ids_parse(&ids, bad[i], &last, NULL), -EINVAL);
}

static void test_typed_and_written_options_agree(_unused_ void **state) {
    const OptionSet set = {.groups = OPTIONS_MUTABLE};
    _cleanup_dict_ Dict typed = {0}, written = {0}, from_typed = {0}, from_written = {0};
    dict_add_double(&typed, "cpus", 0.29);
    dict_add_int(&typed, "time", 90);
    dict_add_int(&typed, "mem", 1024);
    dict_add_text(&written, "cpus", "0.29");
    dict_add_text(&written, "time", "1m30s");
    dict_add_text(&written, "mem", "1K");

    assert_int_equal(options_normalize(&set, &typed, NULL, &from_typed, NULL), 0);
    assert_int_equal(options_normalize(&set, &written, NULL, &from_written, NULL), 0);
    assert_int_equal(dict_get_int(&from_typed, "cpus", 0), 290);
    assert_true(dict_equal(&from_typed, &from_written));

    Error error;
    assert_int_equal(option_check("priorty", "1", &error), -EINVAL);
    assert_contains(error.message, "did you mean 'priority'");
}

static void test_a_cut_dictionary_is_refused(_unused_ void **state) {
    _cleanup_dict_ Dict dict = {0};
    dict_add_strv(&dict, "argv", (char *[]){"a", "", NULL});
    /* This encoding is stored, so it must not change. */
    assert_int_equal(dict.bytes.size, 15);
    assert_memory_equal(dict.bytes.data, "l\4\3\0\0\0argv\0a\0\0", 15);

    Dict view;
    for (size_t size = 1; size < dict.bytes.size; size++)
        assert_int_equal(dict_view(dict.bytes.data, size, &view), -EBADMSG);
    assert_int_equal(dict_view(dict.bytes.data, dict.bytes.size, &view), 0);
    assert_int_equal(string_list_count(dict_get_list(&view, "argv")), 2);
}

static void test_control_characters_are_escaped(_unused_ void **state) {
    static const char raw[] = "\x1b[2J\n\xff\xc2\x9b\xc3\xa9";
    _cleanup_buffer_ Buffer text = {0};
    text_append_printable(&text, raw, sizeof(raw) - 1);
    assert_string_equal(text.data, "\\x1b[2J\\n\\xff\\u009b\xc3\xa9");
}

static void test_min_and_max_evaluate_their_arguments_once(_unused_ void **state) {
    int n = 0;
    assert_int_equal(MIN(MAX(++n, -1), 5), 1);
    assert_int_equal(MAX(-1, MIN(5, ++n)), 2);
    assert_int_equal(n, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sizes),
        cmocka_unit_test(test_times),
        cmocka_unit_test(test_shares),
        cmocka_unit_test(test_ids),
        cmocka_unit_test(test_typed_and_written_options_agree),
        cmocka_unit_test(test_a_cut_dictionary_is_refused),
        cmocka_unit_test(test_control_characters_are_escaped),
        cmocka_unit_test(test_min_and_max_evaluate_their_arguments_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
