/* What the local executor asks of systemd: of the system's manager for root, and of the user's for
 * anyone else. All of this may block. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define KEEPER_UNIT "cgsched-keeper.service"

bool systemd_is_at_hand(void);
/* Whether this process is a service's main one, which must stay in its unit. */
bool systemd_runs_us(void);

/* Moves a process into a new scope, NAME-PID.scope. */
int systemd_start_scope(const char *name, const char *description, pid_t pid, bool delegate,
                        Error *error);
int systemd_start_unit(const char *unit, Error *error);
bool systemd_is_stopping(const char *unit);

#define LINGER_WARNING                                                                             \
    "the scheduler and its tasks end when you log out of this machine\n"                           \
    "to keep them running: loginctl enable-linger"

/* The file that must exist for a process to outlast its user's logout; NULL if it does anyway. */
char *systemd_linger_file(pid_t pid);
