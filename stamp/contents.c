#include "stamp/contents.h"

#include <fcntl.h>

#include "base/file.h"
#include "stamp/state-file.h"

/* The kernel writes a file to its disk within half a minute or so. */
#define SURELY_ON_DISK_AFTER (600 * USEC_PER_SEC)

typedef struct CachedFile {
    Digest metadata, bytes;
    /* A power cut can keep a new file's metadata and lose its bytes. So until the file is surely on
     * its disk, this entry is good only in the boot that made it. */
    uint8_t is_on_disk;
} CachedFile;

typedef struct Cache {
    const CachedFile *old; /* sorted by `metadata` */
    size_t n_old;
    bool is_of_this_boot;
    VECTOR(CachedFile) new;
} Cache;

static int compare_metadata(const void *a, const void *b) {
    return memcmp(a, b, sizeof(Digest));
}

static const CachedFile *look_up(const Cache *cache, const TreeEntry *entry) {
    const CachedFile *found = cache->n_old == 0
                                  ? NULL
                                  : bsearch(&entry->metadata, cache->old, cache->n_old,
                                            sizeof(CachedFile), compare_metadata);
    return found && (found->is_on_disk || cache->is_of_this_boot) ? found : NULL;
}

/* Returns 1 if the digest may be cached. Files in /proc and /sys change without a trace in their
 * metadata, and give themselves away by a size that is not that of their contents. */
static int read_file(const Tree *tree, const TreeEntry *entry, Digest *ret, Error *error) {
    tree_outwait_tick(tree);
    uint64_t size = 0;
    _cleanup_close_ int fd = open(entry->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    int r = fd < 0 ? negative_errno(errno) : digest_of_fd(fd, ret, &size);
    if (!tree_entry_is_unchanged(entry))
        return error_set(error, ETXTBSY, "%s: it changed while it was being read", entry->path);
    return r < 0 ? error_set_errno(error, r, "%s", entry->path) : size == entry->size && size > 0;
}

static int append_file(Cache *cache, const Tree *tree, const TreeEntry *entry, Buffer *listing,
                       Error *error) {
    const CachedFile *known = look_up(cache, entry);
    CachedFile file = known ? *known : (CachedFile){.metadata = entry->metadata};
    int r = known ? 1 : read_file(tree, entry, &file.bytes, error);
    if (r < 0)
        return r;
    file.is_on_disk |= entry->ctime + SURELY_ON_DISK_AFTER < clock_now(CLOCK_REALTIME);
    if (r > 0)
        VECTOR_PUSH(&cache->new, file);
    buffer_append(listing, &file.bytes, sizeof(file.bytes));
    return 0;
}

static int digest_entries(Cache *cache, const Tree *tree, Digest *ret, Error *error) {
    _cleanup_buffer_ Buffer listing = {0};
    size_t root_size = strlen(tree->entries.items[0].path);
    for (size_t i = 0; i < tree->entries.n; i++) {
        const TreeEntry *entry = &tree->entries.items[i];
        const mode_t kind = entry->mode & (S_IFMT | S_IXUSR);
        string_list_add(&listing, entry->path + root_size);
        string_list_add(&listing, entry->link ?: "");
        buffer_append(&listing, &kind, sizeof(kind));
        int r = S_ISREG(entry->mode) ? append_file(cache, tree, entry, &listing, error) : 0;
        if (r < 0)
            return r;
    }
    *ret = digest_of_buffer(&listing);
    return 0;
}

static void save(Cache *cache, int fd, const char *boot, const Dict *old) {
    _cleanup_dict_ Dict new = {0};
    if (cache->new.n > 1)
        qsort(cache->new.items, cache->new.n, sizeof(CachedFile), compare_metadata);
    dict_add_string(&new, "boot", boot);
    dict_add_bytes(&new, "files", cache->new.items, cache->new.n * sizeof(CachedFile));
    if (!dict_equal(&new, old))
        (void)state_file_write(fd, &new); /* the files will be read again */
}

/* The cache stays locked meanwhile, so tasks that start together read a new file only once. */
int tree_contents(const Tree *tree, const char *folder, Digest *ret, Error *error) {
    const char *root = tree->entries.items[0].path;
    _cleanup_dict_ Dict stored = {0};
    _cleanup_buffer_ Buffer boot = {0};
    _cleanup_close_ int fd = state_file_open(folder, "files", root, strlen(root));
    int r = fd < 0 ? fd : state_file_read(fd, &stored);
    if (r < 0)
        return error_set_errno(error, r, "%s", folder);

    DictEntry files = {0};
    dict_find(&stored, "files", &files);
    Cache cache = {
        .old = (const CachedFile *)files.value,
        .n_old = files.size / sizeof(CachedFile),
        .is_of_this_boot =
            file_read_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64, &boot) >= 0 &&
            streq_or_null(dict_get_string(&stored, "boot"), buffer_string(&boot)),
    };
    r = digest_entries(&cache, tree, ret, error);
    if (r >= 0)
        save(&cache, fd, buffer_string(&boot), &stored);
    VECTOR_CLEAR(&cache.new);
    return r;
}
