/* For tests that each begin with an empty core on the rig's machine. */
#pragma once

#include "tests/support/expect.h"
#include "tests/support/rig.h"

#define CORE_TEST(name) cmocka_unit_test_setup_teardown(name, make_core, free_core)

static Core *core;

static int make_core(_unused_ void **state) {
    core = rig_new();
    return 0;
}

static int free_core(_unused_ void **state) {
    core_free(core);
    return 0;
}
