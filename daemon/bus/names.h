/* A cache of user names, looked up on a thread. The daemon provides them because a look-up can cost
 * a client more time than all the rest of a listing. */
#pragma once

#include "daemon/bus/server.h"

/* The user's name, or their uid as text if they have none. NULL until the first look-up, which this
 * starts, is done. */
const char *names_get(Server *server, uid_t uid);
/* Call after the look-up thread has ended. */
void names_free(Server *server);
