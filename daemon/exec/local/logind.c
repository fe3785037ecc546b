#include "daemon/exec/local/logind.h"

#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-login.h>

#include "base/alloc.h"
#include "base/clock.h"

#define CALL_TIMEOUT (5 * USEC_PER_SEC)
#define LAST_SYSTEM_UID 999 /* logind spares these */

bool logind_removes_ipc(void) {
    _cleanup_(sd_bus_close_unrefp) sd_bus *bus = NULL;
    int removes = false;
    return sd_booted() > 0 && sd_bus_open_system(&bus) >= 0 &&
           sd_bus_set_method_call_timeout(bus, CALL_TIMEOUT) >= 0 &&
           sd_bus_get_property_trivial(bus, "org.freedesktop.login1", "/org/freedesktop/login1",
                                       "org.freedesktop.login1.Manager", "RemoveIPC", NULL, 'b',
                                       &removes) >= 0 &&
           removes;
}

bool logind_cleans_up_after(uid_t uid, const char *name) {
    if (uid <= LAST_SYSTEM_UID || sd_uid_get_sessions(uid, false, NULL) <= 0)
        return false;
    _cleanup_free_ char *linger =
        name && !strchr(name, '/') ? xasprintf(LINGER_FOLDER "/%s", name) : NULL;
    return !linger || access(linger, F_OK) < 0;
}
