#include "stamp/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>

#include "protocol/limits.h"

/* Just over a tick of the slowest kernel, and over one of FAT, the coarsest file system. */
#define FINE_TICK (11 * USEC_PER_MSEC)
#define COARSE_TICK (2 * USEC_PER_SEC + FINE_TICK)
/* How far a file server's clock may lag behind this machine's. */
#define CLOCK_SKEW (600 * USEC_PER_SEC)

typedef struct Scan {
    Tree *tree;
    const StringSet *excluded;
    Error *error;
} Scan;

/* The folders between the declared path and an entry. */
typedef struct Ancestor {
    const struct statx *status;
    const struct Ancestor *parent;
} Ancestor;

/* A network file system is made to ask its server, as another machine may have written the file. */
static int get_status(const char *path, int flags, struct statx *ret) {
    int r = statx(AT_FDCWD, path, flags | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, ret);
    return r < 0 ? negative_errno(errno) : 0;
}

static void append_metadata(const struct statx *status, Buffer *out) {
    const int64_t facts[] = {status->stx_mode,          (int64_t)status->stx_ino,
                             (int64_t)status->stx_size, status->stx_mtime.tv_sec,
                             status->stx_mtime.tv_nsec, status->stx_ctime.tv_sec,
                             status->stx_ctime.tv_nsec};
    buffer_append(out, facts, sizeof(facts));
}

static usec_t ctime_of(const struct statx *status) {
    return (usec_t)status->stx_ctime.tv_sec * USEC_PER_SEC + status->stx_ctime.tv_nsec / 1000;
}

static usec_t tick_of(const struct statx *status) {
    if (ctime_of(status) + CLOCK_SKEW < clock_now(CLOCK_REALTIME))
        return 0;
    return status->stx_ctime.tv_nsec == 0 ? COARSE_TICK : FINE_TICK;
}

/* Fills in the entry for its path. `ret` describes what the path leads to, or else the link that
 * leads nowhere. A link's own metadata counts too, so that one that was made again is noticed. */
static int describe(TreeEntry *entry, struct statx *ret, usec_t *tick) {
    _cleanup_buffer_ Buffer metadata = {0};
    int r = get_status(entry->path, AT_SYMLINK_NOFOLLOW, ret);
    if (r < 0)
        return r;
    string_list_add(&metadata, entry->path);
    append_metadata(ret, &metadata);
    *tick = MAX(*tick, tick_of(ret));

    if (S_ISLNK(ret->stx_mode)) {
        struct statx target;
        r = get_status(entry->path, 0, &target);
        if (r < 0 && r != -ENOENT && r != -ENOTDIR && r != -ELOOP)
            return r;
        if (r >= 0)
            *ret = target;
        append_metadata(ret, &metadata);
        *tick = MAX(*tick, tick_of(ret));
    }
    entry->mode = ret->stx_mode;
    entry->size = ret->stx_size;
    entry->ctime = ctime_of(ret);
    entry->metadata = digest_of_buffer(&metadata);
    return 0;
}

bool tree_entry_is_unchanged(const TreeEntry *entry) {
    TreeEntry now = {.path = entry->path};
    struct statx status;
    return describe(&now, &status, &(usec_t){0}) >= 0 &&
           digest_equal(now.metadata, entry->metadata);
}

static bool is_among(const struct statx *folder, const Ancestor *ancestor) {
    for (; ancestor; ancestor = ancestor->parent)
        if (ancestor->status->stx_ino == folder->stx_ino &&
            ancestor->status->stx_dev_major == folder->stx_dev_major &&
            ancestor->status->stx_dev_minor == folder->stx_dev_minor)
            return true;
    return false;
}

static bool holds_excluded(const Scan *scan, const char *folder) {
    _cleanup_free_ char *prefix = xasprintf("%s/", folder);
    return string_set_has_prefix(scan->excluded, prefix);
}

static int is_child(const struct dirent *entry) {
    return !streq(entry->d_name, ".") && !streq(entry->d_name, "..");
}

/* alphasort() would depend on the locale. */
static int compare_names(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static int visit(Scan *scan, const char *path, const Ancestor *parent);

static int visit_children(Scan *scan, const char *folder, const Ancestor *self) {
    _cleanup_free_ struct dirent **names = NULL;
    int n = scandir(folder, &names, is_child, compare_names);
    int r = n < 0 ? error_set_errno(scan->error, errno, "%s", folder) : 0;
    for (int i = 0; i < n; i++) {
        _cleanup_free_ char *path = xasprintf("%s/%s", folder, names[i]->d_name);
        if (r >= 0 && !string_set_has(scan->excluded, path))
            r = visit(scan, path, self);
        free(names[i]);
    }
    return r;
}

static char *link_target(const char *path) {
    char target[PATH_MAX];
    ssize_t size = readlink(path, target, sizeof(target));
    return xasprintf("%.*s", (int)MAX(size, 0), target);
}

static int visit(Scan *scan, const char *path, const Ancestor *parent) {
    Tree *tree = scan->tree;
    if (tree->entries.n == LIMIT_FOLDER_FILES)
        return error_set(scan->error, ERROR_LIMIT,
                         "%s: it holds more than %d files\ndeclare a list or an archive of them",
                         tree->entries.items[0].path, LIMIT_FOLDER_FILES);

    VECTOR_PUSH(&tree->entries, (TreeEntry){.path = xstrdup(path)});
    TreeEntry *entry = &tree->entries.items[tree->entries.n - 1];
    struct statx status;
    int r = describe(entry, &status, &tree->tick);
    /* The folder's own times show that a file went from it during the scan. */
    if (r == -ENOENT && parent)
        return 0;
    if (r < 0)
        return error_set_errno(scan->error, r == -ENOTDIR ? -ENOENT : r, "%s", path);

    if (S_ISLNK(entry->mode) || (S_ISDIR(entry->mode) && is_among(&status, parent)))
        entry->link = link_target(path);
    if (!S_ISDIR(entry->mode) || entry->link)
        return 0;
    /* Making the excluded file changes the times of the folders above it. */
    if (holds_excluded(scan, path))
        entry->metadata = digest_of(path, strlen(path));
    return visit_children(scan, path, &(Ancestor){&status, parent});
}

int tree_scan(Tree *tree, const char *path, const StringSet *excluded, Error *error) {
    int r = visit(&(Scan){tree, excluded, error}, path, NULL);
    tree->scanned_at = clock_now(CLOCK_MONOTONIC);
    if (r < 0)
        return r;

    mode_t mode = tree->entries.items[0].mode;
    if (S_ISLNK(mode))
        return error_set(error, ENOENT, "%s: it is a link that leads nowhere", path);
    if (!S_ISREG(mode) && !S_ISDIR(mode))
        return error_set(error, ERROR_INVALID, "%s: it is neither a regular file nor a folder",
                         path);
    return 0;
}

void tree_clear(Tree *tree) {
    for (size_t i = 0; i < tree->entries.n; i++) {
        free(tree->entries.items[i].path);
        free(tree->entries.items[i].link);
    }
    VECTOR_CLEAR(&tree->entries);
}

void tree_outwait_tick(const Tree *tree) {
    for (usec_t now; (now = clock_now(CLOCK_MONOTONIC)) < tree->scanned_at + tree->tick;)
        usleep((useconds_t)(tree->scanned_at + tree->tick - now));
}

Digest tree_metadata(const Tree *tree) {
    _cleanup_buffer_ Buffer all = {0};
    for (size_t i = 0; i < tree->entries.n; i++)
        buffer_append(&all, &tree->entries.items[i].metadata, sizeof(Digest));
    return digest_of_buffer(&all);
}
