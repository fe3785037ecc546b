/* The daemon's revision, by which a client knows that the running daemon is older than itself.
 * Raise it when the daemon changes after a release. It is in the reply to Info, except in the first
 * release, which counts as 0. */
#pragma once

#include <systemd/sd-id128.h>

#define DAEMON_REVISION 1

/* The id that the daemon gives in the D-Bus handshake, so that a client learns the revision without
 * a call. As a big-endian number, it is the first release's id plus the revision. */
static inline sd_id128_t daemon_server_id(void) {
    sd_id128_t id = SD_ID128_MAKE(6f, 1d, 2a, c4, 8b, 57, 4e, 09, a3, 70, 5c, e2, 19, bd, 46, f8);
    unsigned last_two = (unsigned)(id.bytes[14] << 8 | id.bytes[15]) + DAEMON_REVISION;
    id.bytes[14] = (uint8_t)(last_two >> 8);
    id.bytes[15] = (uint8_t)last_two;
    return id;
}
