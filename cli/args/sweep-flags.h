/* The flags that make one submit many tasks. */
#pragma once

#include "cli/args/command.h"
#include "protocol/dict.h"

extern const FlagGroup sweep_flags;

/* Reads the files and values that the flags name into the request, and checks them against the
 * command. `options` gets the same, for protocol/sweep.h. */
int request_add_sweep(Invocation *invocation, Dict *options, Error *error);

/* Keeps the text of -I from being replaced in the path of the current folder. */
void request_protect_folder(cgsched_options *request);
