/* One step of `apply`, from a JSON object. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "cli/args/command.h"

/* Adds it to the request's "steps". `source` is the text that `object` was parsed from. What may
 * not be meant as it is read is added to the list `warnings`. */
int request_add_step(cgsched_options *request, json_t *object, const char *source, Buffer *warnings,
                     Error *error);
