#include "stamp/files.h"

#include "base/path.h"
#include "stamp/contents.h"
#include "stamp/fingerprint.h"

void files_add(TaskFiles *files, StringList paths, const StringSet *except, const char *what,
               const char *cwd) {
    _cleanup_string_set_ StringSet set = string_set_of(paths);
    for (size_t i = 0; i < set.n; i++) {
        const char *path = set.items[i];
        if (!string_set_has(except, path))
            VECTOR_PUSH(files, (TaskFile){.path = xstrdup(path),
                                          .label = xasprintf("the %s %s", what,
                                                             path_below(path, cwd) ?: path)});
    }
}

void files_clear(TaskFiles *files) {
    for (size_t i = 0; i < files->n; i++) {
        free(files->items[i].path);
        free(files->items[i].label);
        tree_clear(&files->items[i].tree);
    }
    VECTOR_CLEAR(files);
}

int files_scan(TaskFiles *files, const StringSet *excluded, bool may_be_missing, Error *error) {
    for (size_t i = 0; i < files->n; i++) {
        TaskFile *file = &files->items[i];
        int r = tree_scan(&file->tree, file->path, excluded, error);
        if (r < 0)
            tree_clear(&file->tree);
        if (r < 0 && (r != -ENOENT || !may_be_missing))
            return r;
    }
    return 0;
}

void files_add_metadata(const TaskFiles *files, Buffer *fingerprint) {
    for (size_t i = 0; i < files->n; i++) {
        const TaskFile *file = &files->items[i];
        if (file->tree.entries.n == 0)
            continue;
        tree_outwait_tick(&file->tree);
        fingerprint_add(fingerprint, file->label, tree_metadata(&file->tree));
    }
}

int files_add_contents(const TaskFiles *files, const char *folder, Buffer *fingerprint,
                       Error *error) {
    for (size_t i = 0; i < files->n; i++) {
        const TaskFile *file = &files->items[i];
        if (file->tree.entries.n == 0)
            continue;
        Digest digest;
        int r = tree_contents(&file->tree, folder, &digest, error);
        if (r < 0)
            return r;
        fingerprint_add(fingerprint, file->label, digest);
    }
    return 0;
}
