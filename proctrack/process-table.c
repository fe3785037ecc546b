#include "proctrack/process-table.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "protocol/keeper.h"
#include "protocol/location.h"

/* A list of /proc serves for this many times what it cost to make. A cancel of a thousand tasks
 * would otherwise list their processes a thousand times. */
#define REST_PER_LISTING 4
#define MOST_REREADS 8 /* of a process whose ancestors end while it is read */

DEFINE_CLEANUP(DIR *, closedir)

typedef enum Role {
    ROLE_NONE,
    ROLE_SUBREAPER,
    ROLE_KEEPER,
    ROLE_DAEMON,
} Role;

typedef struct FolderId {
    dev_t device;
    ino_t inode;
} FolderId;

typedef struct Entry {
    pid_t pid, parent_pid;
    ino_t inode; /* of /proc/PID; a later process with that pid has another */
    uint64_t start_ticks;
    const struct Entry *parent;     /* or NULL */
    bool is_new, was_read, is_gone; /* in the last update */

    Role role;
    FolderId trees;              /* with a role: the folder of its scheduler's trees */
    char tree[KEEPER_NAME_SIZE]; /* of a subreaper */
} Entry;

typedef VECTOR(Entry) Entries; /* by pid */

static struct {
    pthread_mutex_t lock;
    Entries entries;
    usec_t updated_at;   /* monotonic */
    usec_t listing_cost; /* the CPU time that it took to list /proc */
} table = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int compare_pids(const void *a, const void *b) {
    return CMP(((const Entry *)a)->pid, ((const Entry *)b)->pid);
}

static Entry *find(const Entries *entries, pid_t pid) {
    Entry *entry = entries->n == 0 ? NULL
                                   : bsearch(&(Entry){.pid = pid}, entries->items, entries->n,
                                             sizeof(Entry), compare_pids);
    return entry && !entry->is_gone ? entry : NULL;
}

/* The folder is known by its inode, which holds when it is renamed or removed. */
static void read_role(Entry *entry, const char *name) {
    entry->role = streq(name, SUBREAPER_NAME)   ? ROLE_SUBREAPER
                  : streq(name, KEEPER_PROGRAM) ? ROLE_KEEPER
                  : streq(name, DAEMON_PROGRAM) ? ROLE_DAEMON
                                                : ROLE_NONE;
    if (entry->role == ROLE_NONE)
        return;

    char path[64], folder[PATH_MAX] = "";
    struct stat status = {0};
    snprintf(path, sizeof(path), "/proc/%d/cwd", (int)entry->pid);
    if (entry->role == ROLE_SUBREAPER && readlink(path, folder, sizeof(folder) - 1) > 0) {
        const char *tree = basename(folder); /* " (deleted)" may follow */
        snprintf(entry->tree, sizeof(entry->tree), "%.*s", (int)strcspn(tree, " "), tree);
        snprintf(path, sizeof(path), "/proc/%d/cwd/..", (int)entry->pid);
    }
    (void)stat(path, &status);
    entry->trees = (FolderId){status.st_dev, status.st_ino};
}

static int read_entry(Entry *entry) {
    ProcessStat process;
    int r = process_read_stat(entry->pid, &process);
    entry->was_read = true;
    entry->is_gone = r < 0;
    if (r < 0)
        return r == -ESRCH || r == -EACCES || r == -EPERM ? 0 : r;
    entry->parent_pid = process.parent;
    entry->start_ticks = process.start_ticks;
    read_role(entry, process.name);
    return 0;
}

/* A fork has its parent's name until it takes another, and a daemon changes its folder. */
static bool may_change_role(const Entry *entry) {
    if (entry->role != ROLE_SUBREAPER)
        return entry->role != ROLE_NONE;
    return !entry->parent || entry->parent->role == ROLE_SUBREAPER;
}

static int list_processes(Entries *entries) {
    _cleanup_(closedirp) DIR *folder = opendir("/proc");
    if (!folder)
        return -errno;
    for (const struct dirent *item; (item = readdir(folder));) {
        pid_t pid = (pid_t)strtol(item->d_name, NULL, 10);
        if (pid <= 0)
            continue;
        if (array_reserve(&entries->items, &entries->capacity, entries->n + 1, sizeof(Entry)) < 0)
            return -ENOMEM;
        entries->items[entries->n++] = (Entry){.pid = pid, .inode = item->d_ino};
    }
    return 0;
}

static int recall_or_read(Entry *entry) {
    const Entry *old = find(&table.entries, entry->pid);
    entry->is_new = !old || old->inode != entry->inode;
    if (entry->is_new || may_change_role(old))
        return read_entry(entry);
    *entry = *old;
    entry->is_new = entry->was_read = false;
    return 0;
}

/* A process whose parent has ended has another by now, so it is read again. */
static int link_to_parent(const Entries *entries, Entry *entry) {
    for (unsigned n = 0;; n++) {
        entry->parent = find(entries, entry->parent_pid);
        bool is_sure = entry->parent && (entry->was_read || !entry->parent->is_new);
        if (is_sure || entry->is_gone || entry->parent_pid == 0 || n == MOST_REREADS)
            return 0;
        pid_t before = entry->parent_pid;
        int r = read_entry(entry);
        if (r < 0)
            return r;
        if (entry->parent_pid == before) /* /proc may hide the processes of other users */
            n = MOST_REREADS - 1;
    }
}

static int update(void) {
    _cleanup_vector_ Entries entries = {0};
    usec_t cpu_before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    int r = list_processes(&entries);
    table.listing_cost = clock_now(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    for (size_t i = 0; r >= 0 && i < entries.n; i++)
        r = recall_or_read(&entries.items[i]);
    for (size_t i = 0; r >= 0 && i < entries.n; i++)
        r = link_to_parent(&entries, &entries.items[i]);
    if (r < 0)
        return r;
    entries = TAKE(table.entries, entries);
    table.updated_at = clock_now(CLOCK_MONOTONIC);
    return 0;
}

static bool belongs_to(const Entry *entry, const struct stat *trees) {
    return entry->role != ROLE_NONE && entry->trees.device == trees->st_dev &&
           entry->trees.inode == trees->st_ino;
}

static bool holds_tree(const Entry *entry, const struct stat *trees, const char *name) {
    return entry && entry->role == ROLE_SUBREAPER && belongs_to(entry, trees) &&
           (streq(name, ".") || streq(name, entry->tree));
}

/* The nearest of the scheduler's own processes above it, or itself if it is the keeper or the
 * daemon; or NULL. The walk is bounded, as reused pids could close a circle.
 *
 * If a keeper that was started from a task dies, the subreapers of other tasks are handed to that
 * task's. They are not in its tree. */
static const Entry *holder_of(const Entry *entry, const struct stat *trees, unsigned *ret_depth) {
    const Entry *above = entry;
    for (*ret_depth = 0; above && *ret_depth < table.entries.n; above = above->parent, ++*ret_depth)
        if (belongs_to(above, trees) && (above != entry || above->role != ROLE_SUBREAPER))
            break;
    if (!above || *ret_depth == table.entries.n)
        return NULL;
    bool is_adopted = holds_tree(entry, trees, ".") && holds_tree(above, trees, ".") &&
                      !streq(entry->tree, above->tree);
    return is_adopted ? NULL : above;
}

static bool is_selected(const Entry *entry, const struct stat *trees, const char *name,
                        Selection selection, unsigned *ret_depth) {
    const Entry *holder = holder_of(entry, trees, ret_depth);
    switch (selection) {
    case SELECT_MEMBERS:
        return holds_tree(holder, trees, name);
    case SELECT_SUBREAPERS:
        return holds_tree(entry, trees, name) && !holds_tree(holder, trees, name);
    case SELECT_KEEPERS:
        return holder == entry && entry->role == ROLE_KEEPER;
    default:
        return holder && holder->role == ROLE_KEEPER && !belongs_to(entry, trees);
    }
}

/* Orphans are as deep as the main process. It is older, so a kill reaches it first, before it can
 * take the end of an orphan's output for a success. Pids alone would not do, as they wrap. */
static int compare_depths(const void *left, const void *right) {
    const ListedProcess *a = left, *b = right;
    return CMP(a->depth, b->depth) ?: CMP(a->start_ticks, b->start_ticks) ?: CMP(a->pid, b->pid);
}

static bool knows_tree(const struct stat *trees, const char *name) {
    for (size_t i = 0; i < table.entries.n; i++)
        if (table.entries.items[i].parent && holds_tree(table.entries.items[i].parent, trees, name))
            return true;
    return false;
}

/* A list that is older than the tree never serves, or a signal would reach nobody. */
static int select_locked(Tree tree, const struct stat *trees, Selection selection,
                         ProcessList *list) {
    usec_t staleness = MAX(tree.proctrack->staleness, table.listing_cost * REST_PER_LISTING);
    bool is_recent = clock_now(CLOCK_MONOTONIC) < table.updated_at + staleness;
    int r = is_recent && knows_tree(trees, tree.name) ? 0 : update();
    for (size_t i = 0; r >= 0 && i < table.entries.n; i++) {
        const Entry *entry = &table.entries.items[i];
        unsigned depth;
        if (entry->is_gone || !is_selected(entry, trees, tree.name, selection, &depth))
            continue;
        r = array_reserve(&list->items, &list->capacity, list->n + 1, sizeof(ListedProcess));
        if (r >= 0)
            list->items[list->n++] = (ListedProcess){entry->pid, entry->start_ticks, depth};
    }
    return r;
}

int process_table_select(Tree tree, Selection selection, ProcessList *list) {
    struct stat trees;
    list->n = 0;
    if (fstat(tree.proctrack->fd, &trees) < 0)
        return -errno;
    pthread_mutex_lock(&table.lock);
    int r = select_locked(tree, &trees, selection, list);
    pthread_mutex_unlock(&table.lock);
    if (list->n > 1)
        qsort(list->items, list->n, sizeof(ListedProcess), compare_depths);
    return r;
}

void process_table_expire(void) {
    pthread_mutex_lock(&table.lock);
    table.updated_at = 0;
    pthread_mutex_unlock(&table.lock);
}

/* No process ever enters another tree, so one that is known needs no update. */
static int find_tree_locked(const struct stat *trees, pid_t pid, uint64_t start_ticks,
                            Buffer *name) {
    const Entry *entry = find(&table.entries, pid);
    if (!entry || entry->start_ticks != start_ticks) {
        int r = update();
        if (r < 0)
            return r;
        entry = find(&table.entries, pid);
    }
    unsigned depth;
    const Entry *holder = holder_of(entry, trees, &depth);
    if (!holds_tree(holder, trees, "."))
        return -ESRCH;
    buffer_puts(name, holder->tree);
    return buffer_status(name);
}

int process_table_tree_of(const Proctrack *proctrack, pid_t pid, Buffer *name) {
    struct stat trees;
    ProcessStat process;
    if (fstat(proctrack->fd, &trees) < 0)
        return -errno;
    int r = process_read_stat(pid, &process);
    if (r < 0)
        return r;
    pthread_mutex_lock(&table.lock);
    r = find_tree_locked(&trees, pid, process.start_ticks, name);
    pthread_mutex_unlock(&table.lock);
    return r;
}

int listed_process_open(const ListedProcess *process) {
    _cleanup_close_ int pidfd = process_open(process->pid);
    ProcessStat found;
    int r = pidfd < 0 ? pidfd : process_read_stat(process->pid, &found);
    if (r < 0)
        return r;
    return found.start_ticks == process->start_ticks ? TAKE_FD(pidfd) : -ESRCH;
}

int listed_process_signal(const ListedProcess *process, int number) {
    _cleanup_close_ int pidfd = listed_process_open(process);
    if (pidfd < 0)
        return pidfd == -ESRCH || pidfd == -EPERM || pidfd == -EACCES ? 0 : pidfd;
    syscall(SYS_pidfd_send_signal, pidfd, number, NULL, 0);
    return 0;
}

int process_table_signal(Tree tree, Selection selection, int number) {
    _cleanup_vector_ ProcessList list = {0};
    int r = process_table_select(tree, selection, &list);
    for (size_t i = 0; r >= 0 && i < list.n; i++)
        r = listed_process_signal(&list.items[i], number);
    return r;
}
