/* Where a task's outputs really are. The daemon locks them by their paths, and opens none. */
#pragma once

#include "base/buffer.h"
#include "protocol/dict.h"

/* Appends the real path of each absolute path that goes through a symbolic link, as far as they fit
 * in STAMP_REAL_WRITES_BYTES. Neither a path nor a link's target needs to exist. */
void links_resolve(StringList paths, Buffer *real_paths);
