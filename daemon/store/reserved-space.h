/* A file that reserves space on the store's disk. It is released when the disk is full, so that
 * exits and cancels can still be stored. */
#pragma once

#include "base/macro.h"

#define RESERVED_SPACE_FILE "store.db-ballast"
#define RESERVED_SPACE_SIZE ((off_t)4 << 20)

typedef struct ReservedSpace {
    int fd;
    bool held;
} ReservedSpace;

/* Whether `size` more bytes fit besides the reserved space. Reserves that again if it was released
 * and there is room. */
bool reserved_space_has_room(ReservedSpace *space, uint64_t size);
/* Returns false if nothing was reserved. */
bool reserved_space_release(ReservedSpace *space);
/* How many reserved bytes have been released in a state folder, for a caller without the store
 * open. */
uint64_t reserved_space_spent_in(const char *folder);
