/* A file that holds room on the store's disk, to be given up when that is full. */
#pragma once

#include "base/macro.h"

#define BALLAST_FILE "store.db-ballast"
#define BALLAST_SIZE ((off_t)4 << 20)

typedef struct Ballast {
    int fd;
    bool held;
} Ballast;

/* Whether `size` more bytes fit beside the ballast, which is taken again if there is room. */
bool ballast_has_room(Ballast *ballast, uint64_t size);
/* False if it held nothing. */
bool ballast_release(Ballast *ballast);
/* The bytes that the ballast in a state folder has given up, for a caller that has not opened it.
 */
uint64_t ballast_spent_in(const char *folder);
