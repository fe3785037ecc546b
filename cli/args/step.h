/* Turns one JSON object into one step of `cgsched apply`. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "cli/args/command.h"

/* Adds the step to the request's "steps". `source` is the text that `object` was parsed from.
 * Warnings about it are added to the list `warnings`. */
int request_add_step(cgsched_options *request, json_t *object, const char *source, Buffer *warnings,
                     Error *error);
