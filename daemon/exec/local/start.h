/* Makes an attempt's cgroup and asks the keeper to start it there. */
#pragma once

#include "daemon/exec/local/state.h"

void start_attempt(Local *local, Attempt *attempt, const StartRequest *start_request);
