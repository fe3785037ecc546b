/* Starts the real keeper in a sandbox, and speaks to it in the daemon's place. */
#pragma once

#include "protocol/channel.h"
#include "protocol/keeper.h"
#include "tests/support/sandbox.h"

#define KEEPER_TEST(test) cmocka_unit_test_setup_teardown(test, sandbox_setup, keeper_teardown)

extern Sandbox *sandbox;
extern Channel *keeper;
extern Message heard;
extern Dict request;

/* Reads the next message into `heard`, and fails unless it has this "op". */
const Dict *hear(const char *op);
/* Connects again. Returns how many children the keeper has; their states and the "ready" are
 * still to be read. */
uint64_t reconnect(void);
pid_t begin(void **state);
int keeper_teardown(void **state);
Cgroup cgroup_of(const char *name);
/* Sends `request`. A key that is in it already comes first, and so counts. */
void say(const char *op, const char *name, Descriptors *descriptors);
void start_with(const char *name, const char *script, Descriptors *descriptors);
void start(const char *name, const char *script);
const Dict *hear_end(const char *name);
void expect_exit(const char *name, int code);
void expect_failure(const char *name, StartStep step, int cause, const char *subject);
