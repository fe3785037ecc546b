/* Reads the file of `cgsched apply`: JSON objects whose keys are those of a request. */
#pragma once

#include "cli/args/input.h"

/* Reads a file of JSON objects into the request's "steps". An error names its line. */
int request_add_steps(cgsched_options *request, InputFile file, Error *error);
