/* The digest of what is in a tree. A cache for each declared path, which all of a user's tasks
 * share, maps a file's metadata to the digest of its bytes, so a file is read only if its metadata
 * has changed. */
#pragma once

#include "stamp/tree.h"

/* Covers the names, the types, whether a file is executable, and the bytes. `folder` is that of the
 * stamps. -ETXTBSY if a file changed since the scan. */
int tree_contents(const Tree *tree, const char *folder, Digest *ret, Error *error);
