/* What a caller may do to tasks that are already queued, and the record of who did it.
 *
 * Whoever changes another's task is entered on its audit trail. What an administrator sets on
 * another's task, or a pause of it, is locked against its owner. Both are kept among the task's
 * options, so that a million tasks of one submit share one copy. */
#pragma once

#include "daemon/core/core.h"

/* "hold" stands for a pause. */
static inline bool spec_is_locked(const Spec *spec, const char *key) {
    STRING_LIST_FOREACH (locked, spec->locked)
        if (streq(locked, key))
            return true;
    return false;
}

/* These refuse what the rules or a lock forbid the caller. `changes` are normalized options, which
 * core_set_check() has passed. */
int oversight_check_set(Core *core, const Caller *caller, const Ids *ids, const Dict *changes,
                        Error *error);
int oversight_check_resume(const Core *core, const Caller *caller, const Ids *ids, Error *error);
/* A task that is retried must meet the rules of today, as a new one would. */
int oversight_check_retry(Core *core, const Caller *caller, const Ids *ids, const Dict *changes,
                          Error *error);
/* Gives the maxima to those of them that have no limit. */
void oversight_limit_retried(Core *core, const Ids *ids);

typedef enum HoldChange {
    HOLD_UNCHANGED,
    HOLD_SET,
    HOLD_LIFTED,
} HoldChange;

typedef struct AuditEntry {
    const char *action;
    uid_t uid;
    const char *user, *message; /* the latter may be NULL */
    const Dict *changes;        /* or NULL */
    HoldChange hold;
} AuditEntry;

/* Enters it for all the tasks. It leaves the settling to its caller. */
void oversight_record(Core *core, const Ids *ids, const AuditEntry *entry);
