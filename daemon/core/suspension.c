#include "daemon/core/suspension.h"

#include "daemon/core/prefetch.h"

bool core_suspend_owner(Core *core, Owner *owner, const char *reason, bool locks_out) {
    owner->is_locked_out = reason && locks_out;
    if (streq(owner->suspension ?: "", reason ?: ""))
        return false;
    free(owner->suspension);
    owner->suspension = reason ? xstrdup(reason) : NULL;
    core->nothing_fits = false;
    core_stop_prefetch(core);
    return true;
}
