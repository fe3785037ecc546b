/* A file that holds room on the store's disk, to be given up when that is full. */
#pragma once

#include "base/macro.h"

typedef struct Ballast {
    int fd;
    bool held;
} Ballast;

/* Whether `size` more bytes fit beside the ballast, which is taken again if there is room. */
bool ballast_has_room(Ballast *ballast, uint64_t size);
/* False if it held nothing. */
bool ballast_release(Ballast *ballast);
