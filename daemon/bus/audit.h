/* Records who changed another's tasks, or the scheduler: in the tasks' records, and in the log. */
#pragma once

#include "daemon/bus/call.h"
#include "daemon/core/oversight.h"

/* For those of the tasks that are another's, or for all if the request has a "message". The caller
 * sets the entry's action, changes and hold, and settles the core afterwards. */
void audit_tasks(Call *call, const Ids *ids, AuditEntry entry);
/* Only logs it, if call->ids may be others'. They need not be in memory. */
void audit_log_selection(Call *call, const char *action);
void audit_cancel(Call *call, const Ids *ids, const Cancel *cancel);

/* Logs "USER: " and the text. */
void audit_log(Call *call, const char *format, ...) _printf_(2, 3);

/* The user's name, or else their number. The caller frees it. */
char *audit_name_of(const Call *call, uid_t uid);
