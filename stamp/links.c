#include "stamp/links.h"

#include <limits.h>

#include "base/alloc.h"
#include "base/path.h"
#include "protocol/stamp.h"

#define MOST_LINKS 40 /* as in the kernel */

/* Returns the path with its first link replaced by the target; or NULL if it has no link. */
static char *follow_first_link(const char *path) {
    _cleanup_free_ char *start = xstrdup(path);
    for (char *name = start + 1, *end; *name; name = end + (*end == '/')) {
        char target[PATH_MAX];
        end = strchrnul(name, '/');
        char separator = TAKE(*end, '\0');
        ssize_t size = readlink(start, target, sizeof(target));
        *end = separator;
        if (size > 0)
            return xasprintf("%.*s%.*s%s", *target == '/' ? 0 : (int)(name - start), start,
                             (int)size, target, end);
    }
    return NULL;
}

/* realpath() would fail for an output that has yet to be made. Any ".." stays: with no link before
 * it, it undoes the name before it, which is how the daemon reads it. */
void links_resolve(StringList paths, Buffer *real_paths) {
    STRING_LIST_FOREACH (path, paths) {
        _cleanup_free_ char *real = NULL;
        char *next;
        for (int n = 0; n < MOST_LINKS && (next = follow_first_link(real ?: path)); n++) {
            free(TAKE(real, path_absolute("/", next)));
            free(next);
        }
        if (real && real_paths->size + strlen(real) >= STAMP_REAL_WRITES_BYTES)
            break;
        if (real)
            string_list_add(real_paths, real);
    }
    must(buffer_status(real_paths));
}
