/* Looks a uid up in the system's user database. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"

typedef struct PasswdEntry {
    uid_t uid;
    bool failed;       /* the database gave an error, so the rest says nothing */
    char *name, *home; /* NULL if no account has the uid */
    usec_t expires_at; /* Unix time; or USEC_INFINITY */
} PasswdEntry;

/* Fills in the entry for its `uid`. It may block, and may be called on any thread. */
void passwd_look_up(PasswdEntry *entry);
void passwd_entry_clear(PasswdEntry *entry);
