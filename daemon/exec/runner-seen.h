/* When each running attempt was last seen, and what it had used by then. After a power cut, that
 * is all that is known of it. runner_describe_running() in runner.h writes this down. */
#pragma once

#include "daemon/exec/runner.h"

/* Sets `seen_at` and `seen_usage` of the adopted executions from what an earlier daemon wrote. */
void runner_restore_seen(Runner *runner, const Dict *last_seen);
