/* Paths as text: nothing here looks at a file. */
#pragma once

/* Makes `path` absolute from `folder`, which is absolute, and drops "." and needless slashes. ".."
 * stays, as its meaning depends on links. The caller frees the result. */
char *path_absolute(const char *folder, const char *path);
/* What follows `folder` and a slash in `path`; or NULL if the path is not below the folder. */
const char *path_below(const char *path, const char *folder);
