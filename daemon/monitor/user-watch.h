/* Follows the system accounts of a shared scheduler's users.
 *
 * Tasks and files belong to a uid, which the system may give to someone else once its account is
 * removed. So the name that each uid had is stored, and compared with the user database:
 *
 *     the account has expired    its tasks do not start
 *     there is no account        nor may the uid connect
 *     the name differs           the same, and its user folder is put out of reach, until an
 *                                administrator has cleaned the former user's tasks away
 *
 * Nothing is cancelled or deleted, as a directory server that is down makes accounts look removed.
 * A uid that never had an account is left alone. */
#pragma once

#include "daemon/files/data.h"

typedef struct UserWatch UserWatch;

typedef struct UserWatchConfig {
    Loop *loop;
    Core *core;
    Store *store;
    History *history;
    Data *data;
} UserWatchConfig;

/* `stored` is the extra EXTRA_USERS. It blocks while it checks each user for the first time. */
int user_watch_new(const UserWatchConfig *config, const Dict *stored, UserWatch **ret,
                   Error *error);
/* Call after history_close(). This and the next accept NULL. */
void user_watch_free(UserWatch *watch);
/* Call in each turn, before core_advance(). */
void user_watch_run(UserWatch *watch);
