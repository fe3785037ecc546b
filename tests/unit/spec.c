/* The table of a task's options, against the keys that requests accept. */

#include "daemon/model/spec.h"
#include "protocol/options.h"
#include "tests/support/expect.h"

#define STORED (OPTIONS_MUTABLE | OPTIONS_FIXED | OPTIONS_ACTOR | OPTIONS_INTERNAL)

static SpecType member_type(const Option *option, SpecType chosen) {
    switch (option->type) {
    case OPTION_FLAG:
        return SPEC_BOOL;
    case OPTION_STRING:
        return SPEC_STRING;
    case OPTION_DATA:
        return SPEC_BYTES;
    case OPTION_LIST:
        return SPEC_LIST;
    default:
        return chosen == SPEC_32 && option->max > 0 && option->max <= INT32_MAX ? SPEC_32 : SPEC_64;
    }
}

static void test_each_stored_option_has_a_member_that_holds_it(_unused_ void **state) {
    size_t n_rows = 0;
    for (const Option *option = NULL; (option = option_next(option, STORED));) {
        if (streq(option->key, "bash") || streq(option->key, "audit") ||
            streq(option->key, "inheritance"))
            continue;
        const SpecOption *row = NULL;
        SPEC_OPTION_FOREACH (other)
            if (streq(other->key, option->key))
                row = other;
        if (!row || row->type != member_type(option, row->type))
            fail_msg("'%s' has no row in SPEC_OPTIONS, or one of the wrong type", option->key);
        n_rows++;
    }
    assert_int_equal(n_rows, SPEC_ROW_COUNT);
}

static void test_a_value_of_the_wrong_type_leaves_the_default(_unused_ void **state) {
    _cleanup_dict_ Dict options = {0};
    dict_add_string(&options, "umask", "x");
    dict_add_int(&options, "name", 1);
    dict_add_string(&options, "env", "x");
    dict_add_int(&options, "from-a-later-release", 1);
    dict_add_int(&options, "priority", -5);

    Spec spec;
    spec_parse(&spec, &options);
    assert_int_equal(spec.umask, 022);
    assert_null(spec.name);
    assert_null(spec.env.data);
    assert_int_equal(spec.priority, -5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_stored_option_has_a_member_that_holds_it),
        cmocka_unit_test(test_a_value_of_the_wrong_type_leaves_the_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
