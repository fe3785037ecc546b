/* Extras: dictionaries that the daemon stores beside the core's state, each under a number.
 *
 * A change to one is written in the same transaction as the core's next changes. They are rows of
 * the table "settings" with negative ids, which a release that does not know them passes over. */
#pragma once

#include "base/alloc.h"
#include "protocol/dict.h"

/* These numbers are stored, so they must not change. */
enum {
    EXTRA_DATA_FOLDER = 1,
    EXTRA_LAST_SEEN = 2,
    EXTRA_USERS = 3,
    EXTRA_FIRST_HOOK = 1000, /* and all above */
};

typedef struct Extra {
    uint64_t number;
    Dict dict; /* empty for one that is to be deleted */
} Extra;

typedef VECTOR(Extra) Extras;

/* Appends a copy. */
void extras_add(Extras *extras, uint64_t number, const Dict *dict);
/* The result points into `extras`. It is empty if there is none of this number. */
Dict extras_find(const Extras *extras, uint64_t number);
void extras_clear(Extras *extras);
