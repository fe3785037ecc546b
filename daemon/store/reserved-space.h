/* A file that holds room on the store's disk, to be given up when that is full. */
#pragma once

#include "base/macro.h"

#define RESERVED_SPACE_FILE "store.db-ballast"
#define RESERVED_SPACE_SIZE ((off_t)4 << 20)

typedef struct ReservedSpace {
    int fd;
    bool held;
} ReservedSpace;

/* Whether `size` more bytes fit beside the ballast, which is taken again if there is room. */
bool reserved_space_has_room(ReservedSpace *space, uint64_t size);
/* False if it held nothing. */
bool reserved_space_release(ReservedSpace *space);
/* The bytes that the ballast in a state folder has given up, for a caller that has not opened it.
 */
uint64_t reserved_space_spent_in(const char *folder);
