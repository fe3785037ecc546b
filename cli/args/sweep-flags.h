/* The flags that make one submit many tasks. */
#pragma once

#include "cli/args/command.h"
#include "protocol/dict.h"

extern const FlagGroup sweep_flags;

/* Reads the files and values that the sweep flags name into the request, and checks them against
 * the command. `options` gets the same values, for sweep_init(). */
int request_add_sweep(Invocation *invocation, Dict *options, Error *error);

/* Sets "folder", so that the placeholder of -I is not replaced within the current folder's path. */
void request_protect_folder(cgsched_options *request);
