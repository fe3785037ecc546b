#include "daemon/exec/output-locks.h"

#include <limits.h>
#include <search.h>

#include "daemon/core/declared-files.h"

struct OutputLock {
    const Attempt *attempt;
    Buffer path; /* ends with a slash, so a folder's is a prefix of all that are below it */
};

/* What to look for in the tree. */
typedef struct Probe {
    OutputLock key;
    const OutputLock **next; /* receives the first lock that sorts after the key */
} Probe;

static int compare_locks(const void *a, const void *b) {
    const OutputLock *x = a, *y = b;
    return CMP(x->attempt->uid, y->attempt->uid)
               ?: memcmp(x->path.data, y->path.data, MIN(x->path.size, y->path.size))
               ?: CMP(x->path.size, y->path.size);
}

static int compare_for_next(const void *probe, const void *lock) {
    if (compare_locks(&((const Probe *)probe)->key, lock) >= 0)
        return 1;
    *((const Probe *)probe)->next = lock;
    return -1;
}

/* The first lock after `previous` that is below `folder`; or NULL. */
static const OutputLock *next_below(void **all, const OutputLock *folder,
                                    const OutputLock *previous) {
    const OutputLock *next = NULL;
    (void)tfind(&(Probe){*previous, &next}, all, compare_for_next);
    bool is_below = next && next->attempt->uid == folder->attempt->uid &&
                    startswith(next->path.data, folder->path.data);
    return is_below ? next : NULL;
}

/* ".." is taken to undo the name before it, so that "a/../out" and "b/../out" are one path. */
static OutputLock *lock_new(const Attempt *attempt, const char *path) {
    OutputLock *lock = xnew(OutputLock);
    Buffer *out = &lock->path;
    _cleanup_free_ char *copy = xstrdup(path);
    char *rest = copy;
    lock->attempt = attempt;
    for (const char *name; (name = strsep(&rest, "/"));)
        if (streq(name, "..") && out->size > 0)
            buffer_truncate(out, (size_t)((char *)memrchr(out->data, '/', out->size) - out->data));
        else if (*name && !streq(name, ".."))
            buffer_printf(out, "/%s", name);
    buffer_putc(out, '/');
    must(buffer_status(out));
    return lock;
}

static void lock_free(OutputLock *lock) {
    buffer_clear(&lock->path);
    free(lock);
}

/* A task may have its children fill its folder, and wait for them. */
static bool is_ancestor(const Attempt *holder, const Attempt *attempt) {
    for (const Batch *batch = task_batch(attempt->task); batch; batch = batch->parent_batch)
        if (batch->parent == holder->id)
            return true;
    return false;
}

static const Attempt *find_rival(void **all, const OutputLock *lock) {
    OutputLock *const *found = tfind(lock, all, compare_locks);
    if (found)
        return (*found)->attempt;

    OutputLock above = *lock;
    for (above.path.size = 1; above.path.size < MIN(lock->path.size, PATH_MAX); above.path.size++)
        if (above.path.data[above.path.size - 1] == '/' &&
            (found = tfind(&above, all, compare_locks)) &&
            !is_ancestor((*found)->attempt, lock->attempt))
            return (*found)->attempt;

    for (const OutputLock *below = lock; (below = next_below(all, lock, below));)
        if (!is_ancestor(below->attempt, lock->attempt))
            return below->attempt;
    return NULL;
}

const Attempt *output_locks_take(OutputLocks *locks, void **all, const Attempt *attempt) {
    const Task *task = attempt->task;
    const Attempt *rival = NULL;
    _cleanup_buffer_ Buffer paths = {0};
    _cleanup_vector_ VECTOR(OutputLock *) wanted = {0};
    row_expand_paths(&task_batch(task)->sweep, task_row(task), task->spec, task->spec->writes,
                     &paths);
    STRING_LIST_FOREACH (path, string_list_of(&paths)) {
        OutputLock *lock = lock_new(attempt, path);
        VECTOR_PUSH(&wanted, lock);
        rival = rival ?: find_rival(all, lock);
    }

    /* They enter the tree only now, as an attempt's own outputs may overlap. */
    *locks = (OutputLocks){.all = all};
    for (size_t i = 0; i < wanted.n; i++) {
        OutputLock **holder = tsearch(wanted.items[i], all, compare_locks);
        if (!holder)
            out_of_memory();
        if (*holder == wanted.items[i])
            VECTOR_PUSH(&locks->own, wanted.items[i]);
        else
            lock_free(wanted.items[i]);
    }
    return rival;
}

void output_locks_release(OutputLocks *locks) {
    for (size_t i = 0; i < locks->own.n; i++) {
        tdelete(locks->own.items[i], locks->all, compare_locks);
        lock_free(locks->own.items[i]);
    }
    VECTOR_CLEAR(&locks->own);
}
