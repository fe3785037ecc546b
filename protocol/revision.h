/* The "revision" in the reply to Info, by which a client knows that the running daemon is older
 * than itself. Raise it when the daemon changes after a release. The first release has none, which
 * counts as 0. */
#pragma once

#define DAEMON_REVISION 1
