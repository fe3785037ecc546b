/* Charges a direct client's user for the messages that sd-bus holds on their connection: one that
 * has arrived in part, and those that the client has yet to read. A broker has quotas of its own.
 *
 * sd-bus tells neither a message's size nor how many descriptors came with it. Both are found out
 * here, and only for a scheduler that is shared. */
#pragma once

#include <systemd/sd-bus.h>

#include "daemon/model/ledger.h"

/* This much is never refused, so that a user at their quota can still cancel or list. */
#define SMALL_MESSAGE 4096

/* A zeroed one charges nothing. */
typedef struct Traffic {
    sd_bus *bus;
    Ledger *ledger;  /* NULL for a client that was refused */
    int peek_offset; /* of the socket, at the end of the last whole message */
    int lowest_free_fd;
    Debit incomplete, unsent, unsent_fds;
} Traffic;

void traffic_start(Traffic *traffic, sd_bus *bus, Ledger *ledger);
void traffic_clear(Traffic *traffic);

/* Call for each message that sd-bus dispatches. Returns its size. */
uint64_t traffic_take_message(Traffic *traffic);
/* Call these before and after sd_bus_process(). `has_calls_on_hold` says that whole messages are
 * kept too. The latter returns false if the connection holds too much, and must be closed. */
void traffic_before_reading(Traffic *traffic);
bool traffic_after_reading(Traffic *traffic, bool has_calls_on_hold);

/* Call after sending a message. It is charged if it had to be queued, until the queue is empty. */
void traffic_sent(Traffic *traffic, uint64_t size, uint64_t n_fds);
void traffic_queue_is_empty(Traffic *traffic);
/* Whether messages are queued although the user's quota is used up. */
bool traffic_is_over_quota(const Traffic *traffic);
