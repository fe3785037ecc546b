/* What `cgsched wait` and `submit --wait` share. Both functions return an exit code. */
#pragma once

#include "cli/foreground/progress.h"

/* Tells how a wait ended, and explains its failures. */
int wait_report(const Invocation *invocation, const cgsched_record *reply);
/* Waits for the tasks in the request with progress_wait(), and reports. `hook` may be NULL. */
int wait_with_progress(Invocation *invocation, const ProgressHook *hook);
