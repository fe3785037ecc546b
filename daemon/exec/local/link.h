/* The connection to the keeper: reads its events, and connects again when it is lost.
 *
 * Every connection begins with the keeper reporting all of its children. A run that it leaves
 * out has no keeper, so the first connection, a dropped one and a keeper's death are all handled
 * alike. */
#pragma once

#include "daemon/exec/local/state.h"

/* Connects, and reads the state of the keeper's children. This blocks. */
int link_open(Local *local, Error *error);
void link_close(Local *local);
