#include "base/path.h"

#include "base/alloc.h"
#include "base/buffer.h"

char *path_absolute(const char *folder, const char *path) {
    _cleanup_free_ char *joined = xasprintf("%s/%s", *path == '/' ? "" : folder, path);
    _cleanup_buffer_ Buffer out = {0};
    char *rest = joined;
    for (const char *name; (name = strsep(&rest, "/"));)
        if (*name && !streq(name, "."))
            buffer_printf(&out, "/%s", name);
    must(buffer_status(&out));
    return xstrdup(out.size > 0 ? out.data : "/");
}

const char *path_below(const char *path, const char *folder) {
    const char *rest = startswith(path, folder);
    return rest && *rest == '/' ? rest + 1 : NULL;
}
