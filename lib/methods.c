/* What the library must know of each D-Bus method to send it, and to send it again after a crash of
 * the daemon. A method that is not listed can be repeated freely, and is answered at once. */
#include "lib/client.h"

static const struct {
    const char *name;
    CallFlags flags;
} methods[] = {
    {"Submit", CALL_TOKEN},
    {"Apply", CALL_TOKEN},
    {"Put", CALL_TOKEN | CALL_SLOW},
    {"Exec", CALL_ONCE},
    {"EndDriver", CALL_IF_NEEDED},

    {"Wait", CALL_WAITS},
    {"Fetch", CALL_WAITS},
    {"Collect", CALL_WAITS},
    {"Resize", CALL_WAITS},

    {"Cancel", CALL_TOKEN | CALL_IF_NEEDED | CALL_SLOW},
    {"Pause", CALL_SLOW},
    {"Resume", CALL_SLOW},
    {"Retry", CALL_TOKEN | CALL_SLOW},
    {"Set", CALL_SLOW},
    {"Signal", CALL_ONCE},
    {"Clean", CALL_SLOW},
    {"Evict", CALL_SLOW},
    {"Keep", CALL_SLOW},

    {"StartActor", CALL_TOKEN},
    {"StopActor", CALL_SLOW},
    {"ResetActor", CALL_ONCE | CALL_SLOW},

    {"Reserve", CALL_ONCE},
    {"Unreserve", CALL_ONCE},
    {"Stop", CALL_IF_NEEDED | CALL_SLOW},
    {"Halt", CALL_IF_NEEDED | CALL_SLOW},
};

CallFlags method_flags(const char *method) {
    for (size_t i = 0; i < ELEMENTSOF(methods); i++)
        if (streq(methods[i].name, method))
            return methods[i].flags;
    return 0;
}
