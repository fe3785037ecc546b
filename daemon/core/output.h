/* What a turn of the core hands to the rest of the daemon, and what the daemon reports back.
 *
 * The core collects each kind of output in a list. Each list has one reader, which takes it with a
 * function here and so leaves it empty. */
#pragma once

#include "daemon/core/core.h"

/* The tasks that had an event of this kind. The caller clears the ids. */
Ids core_take_events(Core *core, EventKind kind);
/* The cancelled tasks, if Policy.reports_cancels is set. The caller frees the table's items. */
CancelTable core_take_cancels(Core *core);
/* The files that can be removed; call it once the turn is stored. Returns how many entries *ret
 * has. The caller frees *ret. */
size_t core_take_garbage(Core *core, Garbage **ret);

/* Moves the waiters whose wait is over to the end of `list`. */
void core_take_woken(Core *core, Link *list);
bool core_has_woken(const Core *core);

/* The tasks that have changed since core_stored(), sorted. */
const Ids *core_dirty_tasks(Core *core);

/* Adds to the garbage a result file that was sealed for an attempt but never given to the core. */
void core_add_unused_result(Core *core, TaskId id, uid_t uid, uint32_t attempt);
/* Records how the task's result file looked when its checksum was last found right. */
void core_set_result_stamp(Core *core, Task *task, uint64_t stamp);
/* Says which fault outside the core, such as a full disk, keeps tasks from starting; NULL for none.
 * The text is not copied. */
void core_set_obstacle(Core *core, const char *text);
/* While the archive is being read, no batch leaves memory. */
void core_set_archive_is_being_read(Core *core, bool is_being_read);
