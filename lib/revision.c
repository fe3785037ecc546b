/* Tells the user of a daemon that has run since before an upgrade. It would refuse some requests,
 * and carry others out by the rules of its own release. */
#include "protocol/revision.h"

#include <stdio.h>

#include "lib/client.h"
#include "protocol/options.h"

static void describe(const cgsched_client *client, const char *consequence, Error *error) {
    error_format(error, ERROR_FAILED, 0,
                 "the running daemon is older than this client%s\n"
                 "restart it, which leaves tasks running: %s",
                 consequence,
                 client->scheduler.location.kind == LOCATION_SYSTEM
                     ? "systemctl restart cgsched"
                     : "cgsched stop && cgsched start");
}

void revision_check(cgsched_client *client, const Call *first) {
    /* Cancel, stop and halt work with a daemon of any release, so they need no warning. */
    if (!client->notice || (first->flags & CALL_IF_NEEDED) || TAKE(client->checked_revision, true))
        return;
    sd_id128_t running, own = daemon_server_id();
    if (sd_bus_get_bus_id(client->bus, &running) < 0 ||
        memcmp(running.bytes, own.bytes, sizeof(own.bytes)) >= 0)
        return;
    Error notice;
    describe(client, "", &notice);
    client_notify(client, notice.message);
}

/* The library has checked each key against the same table that a daemon of its release uses. So a
 * daemon that does not know the method or a key must be older. */
bool revision_explain(const cgsched_client *client, const sd_bus_error *failure, Error *error) {
    char key[64];
    const char *complaint = strstr(failure->message ?: "", "unknown option '");
    bool lacks_key = error_kind_from_name(failure->name) == ERROR_INVALID && complaint &&
                     sscanf(complaint, "unknown option '%63[^']", key) == 1 && option_find(key);
    if (!lacks_key && !sd_bus_error_has_name(failure, SD_BUS_ERROR_UNKNOWN_METHOD))
        return false;
    describe(client, ", and does not know the request", error);
    return true;
}
