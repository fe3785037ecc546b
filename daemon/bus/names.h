/* Users' names, looked up on a thread and remembered. A look-up can cost a client more than all
 * the rest of a listing. */
#pragma once

#include "daemon/bus/server.h"

/* The name, or the number of a user who has none. NULL until the look-up that this starts is done.
 */
const char *names_get(Server *server, uid_t uid);
/* After the look-ups' threads have ended. */
void names_free(Server *server);
