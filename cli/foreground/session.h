/* What /proc shows of the session that a pseudo-terminal controls. Each takes the master side. */
#pragma once

#include <stdbool.h>

/* Whether the task is a shell that stops and resumes its own jobs. */
bool session_does_job_control(int master);
/* Whether one of the task's processes has /dev/tty open, as a program does while it prompts. */
bool session_has_tty_open(int master);
