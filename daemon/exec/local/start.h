/* Makes an attempt's tree and asks the keeper to start it there. */
#pragma once

#include "daemon/exec/local/state.h"

void start_attempt(Local *local, Attempt *attempt, const StartRequest *start_request);

/* Parts of a request to the keeper, which exec.c sends too. */
void start_add_command(const Run *run, const StartRequest *start_request, Dict *request);
int start_add_extra_fds(const Dict *fds, Dict *request, Descriptors *descriptors);
