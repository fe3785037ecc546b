/* A folder for one test, as a cmocka fixture whose state is its path. */
#pragma once

#include "base/macro.h"

int scratch_setup(void **state);
int scratch_teardown(void **state);

/* Writes a file below the folder, with any folders between. The caller frees the path. */
char *scratch_write(const char *folder, const char *name, const char *text);
