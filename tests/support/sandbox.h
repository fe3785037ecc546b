/* A folder and a cgroup of a test's own, for tests against the real kernel. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>

#include "cgroup/cgroup.h"

#include <cmocka.h>

#define PATIENCE_MSEC 60000
#define PATIENCE (PATIENCE_MSEC * USEC_PER_MSEC)

/* Tries the condition until it holds. Only a test that fails takes long. */
#define WAIT_UNTIL(condition)                                                                      \
    for (usec_t end_ = clock_now(CLOCK_MONOTONIC) + PATIENCE; !(condition); usleep(1000))          \
    assert_true(clock_now(CLOCK_MONOTONIC) < end_)

typedef struct Sandbox {
    char folder[64];
    Buffer cgroup_path, cgroup_folder; /* see cgroup/tree.h */
    int cgroup_fd;                     /* -1 if none could be made */
} Sandbox;

/* For cmocka_unit_test_setup_teardown(). The teardown kills whatever is in the cgroup. */
int sandbox_setup(void **state);
int sandbox_teardown(void **state);
/* Skips the test if there is no cgroup. The folder is the current one. */
Sandbox *sandbox_of(void **state);

/* Starts a keeper on the socket "keeper", with the sandbox's cgroup as its root. It has few
 * descriptors, and what no task may inherit: an ignored signal and a stray descriptor. */
#define SANDBOX_DESCRIPTOR_LIMIT 64
pid_t sandbox_start_keeper(const Sandbox *sandbox);

/* Fails unless the file, named from the current folder, holds exactly this text. */
void assert_file_holds(const char *path, const char *text);
bool file_is_filled(const char *path);
