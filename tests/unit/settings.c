#include <ctype.h>
#include <fcntl.h>

#include "base/file.h"
#include "daemon/config/settings.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

#define GIB ((uint64_t)1 << 30)
#define _cleanup_settings_ _cleanup_(settings_clear)

static Settings load(void **state, const char *text) {
    _cleanup_free_ char *path = scratch_write(*state, "cgsched.conf", text);
    Settings settings;
    Error error = {0};
    if (settings_load(&settings, path, &error) < 0)
        fail_msg("%s", error.message);
    return settings;
}

static void refuses(void **state, const char *text, const char *message) {
    _cleanup_free_ char *path = scratch_write(*state, "cgsched.conf", text);
    _cleanup_settings_ Settings settings;
    Error error = {0};
    assert_true(settings_load(&settings, path, &error) < 0);
    assert_contains(error.message, path);
    assert_contains(error.message, message);
}

static void test_missing_file_gives_defaults(_unused_ void **state) {
    _cleanup_settings_ Settings settings;
    assert_int_equal(settings_load(&settings, "/nonexistent/cgsched.conf", NULL), 0);
    assert_int_equal(settings.default_grace, 10 * USEC_PER_SEC);
    assert_int_equal(settings.default_pids, 4096);
    assert_int_equal(settings.admin_group, (gid_t)-1);
    assert_int_equal(settings_for_user(&settings, 1000)->queued, 10000000);
    assert_true(settings.discover_gpus && !settings.strict);
}

static void test_as_people_type_it(void **state) {
    _cleanup_settings_ Settings settings = load(state, "\xef\xbb\xbf; first\r\n"
                                                       "CPUs = 2.5 # the rest is for us\r\n"
                                                       "\tDefault_Memory\xc2\xa0= \"4G\" ; each\r\n"
                                                       "    strict: Yes\r\n"
                                                       "[ General ]\r\n"
                                                       "data-dir = '/data/a #1'\r\n"
                                                       "admin-group=0");
    assert_int_equal(settings.cpus, 2500);
    assert_int_equal(settings.default_memory, 4 * GIB);
    assert_true(settings.strict);
    assert_string_equal(settings.data, "/data/a #1");
    assert_int_equal(settings.admin_group, 0);
}

static void test_hooks_stay_whole(void **state) {
    _cleanup_free_ char *hook = xasprintf("\"a b\" ; echo '#%05000d' ; x=1 # : end", 7);
    _cleanup_free_ char *text =
        xasprintf("pre-kill = %s\n#%05000d\n[hooks]\non-end = cat\npost-kill =\n", hook, 0);
    _cleanup_settings_ Settings settings = load(state, text);
    assert_string_equal(settings.hooks[HOOK_PRE_KILL], hook);
    assert_string_equal(settings.hooks[HOOK_ON_END], "cat");
    assert_null(settings.hooks[HOOK_POST_KILL]);
}

static void test_users_inherit(void **state) {
    _cleanup_settings_ Settings settings =
        load(state, "[user.root]\ncpus = 0\n[user.4242]\ngpus = 0.5\n[users]\ncpus = 4\nmem = 1G");
    const UserSettings *root = settings_for_user(&settings, 0);
    const UserSettings *named = settings_for_user(&settings, 4242);
    assert_int_equal(root->cpus, 0);
    assert_int_equal(root->memory, GIB);
    assert_int_equal(named->cpus, 4000);
    assert_int_equal(named->gpus, 500);
    assert_int_equal(named->connections, 4096);
    assert_int_equal(settings_for_user(&settings, 7)->gpus, 0);
}

static void test_missing_accounts_are_warnings(void **state) {
    _cleanup_settings_ Settings settings =
        load(state, "admin-group = no-such-group\n[user.no-such-user]\ncpus = 1\nmem = 1G\n"
                    "[user.nor-this]\ncpus = 2");
    const char *const expected[] = {"there is no group 'no-such-group', so admin-group has no",
                                    "there is no user 'no-such-user', so [user.no-such-user] has",
                                    "there is no user 'nor-this'"};
    assert_int_equal(string_list_count(string_list_of(&settings.warnings)), ELEMENTSOF(expected));
    const char *warning = buffer_string(&settings.warnings);
    for (size_t i = 0; i < ELEMENTSOF(expected); i++, warning += strlen(warning) + 1)
        assert_contains(warning, expected[i]);
    assert_int_equal(settings.admin_group, (gid_t)-1);
    assert_int_equal(settings_for_user(&settings, 0)->cpus, 0);
}

static void test_gpus_and_resources(void **state) {
    _cleanup_settings_ Settings settings =
        load(state, "[gpu.a]\ndevices = /dev/x, /dev/y\n[resources]\nMatlab = 4\n"
                    "[gpu.b]\ndevices = /dev/z\nuuid = GPU-b\n[gpu.a]\nmemory = 80G\n");
    assert_int_equal(settings.gpus.n, 2);
    assert_int_equal(settings.gpus.items[0].devices.size, 14);
    assert_memory_equal(settings.gpus.items[0].devices.data, "/dev/x\0/dev/y", 14);
    assert_int_equal(settings.gpus.items[0].memory, 80 * GIB);
    assert_string_equal(settings.gpus.items[1].uuid, "GPU-b");
    assert_string_equal(settings.resources.items[0].name, "Matlab");
    assert_int_equal(settings.resources.items[0].total, 4);
}

static void test_errors(void **state) {
    refuses(state, "\nstirct = yes", ":2: unknown key 'stirct'; did you mean 'strict'?");
    refuses(state, "grace = 1s", "did you mean 'default-grace'?");
    refuses(state, "[users]\nfrobnicate = 1", "the keys here are cpus, mem, gpus");
    refuses(state, "[users]\nstrict = yes", ":2: 'strict' belongs above the first [section]");
    refuses(state, "[resources]\nstrict = 1", "'strict' belongs above");
    refuses(state, "mem = 4096", ":1: mem: the size '4096' has no unit");
    refuses(state, "mem = 1G\nmemory = 2G", ":2: 'memory' is already set on line 1");
    refuses(state, "strict\nmem = x", ":1: this line is not 'key = value'");
    refuses(state, "[users\ncpus = 1", ":1: this line is not");
    refuses(state, "[gpus]\ndevices = /dev/x", ":2: unknown section [gpus]");
    refuses(state, "[gpu.a]\nmemory = 1G", "[gpu.a] needs 'devices");
    refuses(state, "[gpu.a]\ndevices = nvidia0", "'nvidia0' is not a full path");
    refuses(state, "[user.no-such-user]\ncups = 1", "did you mean 'cpus'?");
    refuses(state, "default-pids = -1", "'-1' is less than 0");
    refuses(state, "slurm-poll = 0", "more than 0");
    refuses(state, "[gpu.a123456789a123456789a123456789a123456789a123456789]\nuuid=a", "longer");
}

static void test_every_line_of_the_sample_works(void **state) {
    _cleanup_buffer_ Buffer sample = {0};
    assert_int_equal(file_read_at(AT_FDCWD, "systemd/cgsched.conf", 1 << 20, &sample), 0);
    for (char *p = sample.data; (p = strstr(p, "\n#")); p++)
        if (isalpha((unsigned char)p[2]) || p[2] == '[')
            p[1] = startswith(p + 2, "admin-group") ? '#' : ' ';

    _cleanup_settings_ Settings settings = load(state, sample.data);
    _cleanup_settings_ Settings defaults = load(state, "");
    assert_int_equal(settings.gpus.n + settings.users.n + settings.resources.n, 3);
    assert_int_equal(settings.default_grace, defaults.default_grace);
    assert_int_equal(settings.keep_history, defaults.keep_history);
    assert_int_equal(settings.slurm_poll, defaults.slurm_poll);
    assert_int_equal(settings.every_user.queued, defaults.every_user.queued);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_missing_file_gives_defaults),
        cmocka_unit_test(test_as_people_type_it),
        cmocka_unit_test(test_hooks_stay_whole),
        cmocka_unit_test(test_users_inherit),
        cmocka_unit_test(test_missing_accounts_are_warnings),
        cmocka_unit_test(test_gpus_and_resources),
        cmocka_unit_test(test_errors),
        cmocka_unit_test(test_every_line_of_the_sample_works),
    };
    return cmocka_run_group_tests(tests, scratch_setup, scratch_teardown);
}
