/* libcgsched as all of the CLI uses it: with cleanup attributes, and aborting without memory. */
#pragma once

#include <stdio.h>

#include "base/alloc.h"
#include "lib/cleanup.h"
#include "protocol/error.h"

/* A copy of the options, or empty ones for NULL. */
static inline cgsched_options *xoptions(const cgsched_options *from) {
    cgsched_options *options = cgsched_options_copy(from);
    if (!options)
        out_of_memory();
    return options;
}
