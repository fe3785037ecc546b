/* Turns the public cgsched_options into the dictionary of a request. */
#pragma once

#include "lib/cgsched.h"
#include "protocol/dict.h"

/* Appends the options, which may be NULL, to a request; or gives their first failure. */
int options_to_dict(const cgsched_options *options, Dict *out, Error *error);
