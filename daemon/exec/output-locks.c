#include "daemon/exec/output-locks.h"

#include <limits.h>
#include <search.h>

#include "daemon/core/declared-files.h"
#include "daemon/core/task.h"
#include "protocol/stamp.h"

struct OutputLock {
    const Attempt *attempt;
    TaskId holder; /* its id, as a task and its descendants may lock one path; 0 in a probe */
    Buffer path;   /* ends with a slash, so a folder's is a prefix of all that are below it */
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
               ?: CMP(x->path.size, y->path.size) ?: CMP(x->holder, y->holder);
}

static int compare_for_next(const void *probe, const void *lock) {
    if (compare_locks(&((const Probe *)probe)->key, lock) >= 0)
        return 1;
    *((const Probe *)probe)->next = lock;
    return -1;
}

/* The first lock after `previous` that is on the path of `folder` or below it; or NULL. */
static const OutputLock *next_within(void **all, const OutputLock *folder,
                                     const OutputLock *previous) {
    const OutputLock *next = NULL;
    (void)tfind(&(Probe){*previous, &next}, all, compare_for_next);
    bool is_within = next && next->attempt->uid == folder->attempt->uid &&
                     next->path.size >= folder->path.size &&
                     memcmp(next->path.data, folder->path.data, folder->path.size) == 0;
    return is_within ? next : NULL;
}

/* ".." is taken to undo the name before it, so that "a/../out" and "b/../out" are one path. */
static OutputLock *lock_new(const Attempt *attempt, const char *path) {
    OutputLock *lock = xnew(OutputLock);
    Buffer *out = &lock->path;
    _cleanup_free_ char *copy = xstrdup(path);
    char *rest = copy;
    lock->attempt = attempt;
    lock->holder = attempt->id;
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

/* A task may have its children make its outputs, and wait for them. */
static bool is_ancestor(const Attempt *holder, const Attempt *attempt) {
    for (const Batch *batch = task_batch(attempt->task); batch; batch = batch->parent_batch)
        if (batch->parent == holder->id)
            return true;
    return false;
}

/* Looks among the locks on the first `size` bytes of the lock's path. For the whole path, it also
 * looks below. */
static const Attempt *find_rival_at(void **all, const OutputLock *lock, size_t size) {
    const OutputLock folder = {.attempt = lock->attempt,
                               .path = {.data = lock->path.data, .size = size}};
    for (const OutputLock *other = &folder; (other = next_within(all, &folder, other));) {
        if (size < lock->path.size && other->path.size > size)
            break;
        if (!is_ancestor(other->attempt, lock->attempt))
            return other->attempt;
    }
    return NULL;
}

static const Attempt *find_rival(void **all, const OutputLock *lock) {
    const Attempt *rival = find_rival_at(all, lock, lock->path.size);
    for (size_t size = 1; !rival && size < MIN(lock->path.size, PATH_MAX); size++)
        if (lock->path.data[size - 1] == '/')
            rival = find_rival_at(all, lock, size);
    return rival;
}

const Attempt *output_locks_take(OutputLocks *locks, void **all, const Attempt *attempt) {
    const Task *task = attempt->task;
    const Attempt *rival = NULL;
    _cleanup_buffer_ Buffer paths = {0};
    _cleanup_vector_ VECTOR(OutputLock *) wanted = {0};
    row_expand_paths(&task_batch(task)->sweep, task_row(task), task->spec, task->spec->writes,
                     &paths);
    STRING_LIST_FOREACH (path, dict_get_list(task_detail(task), STAMP_REAL_WRITES))
        string_list_add(&paths, path);
    must(buffer_status(&paths));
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
