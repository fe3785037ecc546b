/* What an open call is charged to its user's ledger: itself, its bytes and its descriptors. */
#pragma once

#include "daemon/bus/call.h"

/* Charges a call that has just arrived, or refuses it. Its client must be identified. */
int call_admit(Call *call);
void call_uncharge(Call *call);
/* Brings the charge for its bytes up to date, and fails if they pass the quota. It is about to grow
 * by `more`. A method with a large `state` keeps `state_size` up to date. */
int call_check_size(Call *call, uint64_t more);
/* For the visitor of a scan: false if the client has gone, or the call has grown too large. In that
 * case it fails when the scan ends. */
bool call_goes_on(Call *call);
/* Charges for one more descriptor in the reply, before it is opened; or refuses it. */
int call_reserve_fd(Call *call, Error *error);
/* Call before a wait that may be long. Lets go of the call's message and of any descriptors in it,
 * which a client can add at will. */
void call_drop_message(Call *call);
