/* Keeps track, for each connection that has called Collect, of which of its tasks have ended.
 *
 * Unlike a Wait for any of many tasks, a Collect does not look at those that are still queued. So
 * the cost of one task does not depend on how many a client has outstanding. */
#pragma once

#include "daemon/bus/call.h"

/* Adds tasks. One that has ended or is not in memory is due at once. */
int collector_add(Peer *peer, const Ids *ids, Error *error);
/* Takes the first `n` tasks that are due, or all if there are fewer. */
Ids collector_take(Collector *collector, uint64_t n);
/* Whether the Collect that waits should go on waiting. If that is for a moment only, this arranges
 * for its end. */
bool collector_gathers(Collector *collector);
/* Runs the next step of the Collect that waits, if there is one. */
void collector_wake(Collector *collector);
/* Call in each turn, before the core's events are taken. */
void collectors_note_changes(Server *server);
