/* A task that need not run still owes its result to whoever fetches it or takes it as an input, and
 * if it declares no output, what it printed. So a stamp holds such a file itself if it is small,
 * and otherwise its path and digest. */
#pragma once

#include "protocol/dict.h"

/* Adds the file at `path` to a stamp, under `key`. */
int result_remember(Dict *stamp, const char *key, const char *path);
/* Writes what the stamp has under `key`, if anything, to `path`. -ENODATA if a large file has been
 * removed or damaged. */
int result_restore(const Dict *stamp, const char *key, const char *path);
/* Notes that a large file now has a copy at `path`, so that the older one can be cleaned away.
 * Returns whether the stamp changed. */
bool result_moved(Dict *stamp, const char *key, const char *path);
