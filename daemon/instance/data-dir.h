/* Keeps apart the logs and results of private schedulers that have the same `data-dir`, as those of
 * machines that share a home do. Files are named by task id, so each would serve the other's. */
#pragma once

#include "protocol/location.h"

/* The first scheduler gets `data_dir` itself, and each later one a folder in it. Returns that
 * path in *ret, which the caller frees. Call it before the store is made. */
int data_dir_claim(const Location *location, const char *data_dir, char **ret, Error *error);
