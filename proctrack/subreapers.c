/* Trees that are held by subreapers (subreaper.h), as the daemon and the keeper control them.
 *
 * A tree's folder is an ordinary one, and a note is a file in it. Its processes are found in /proc
 * (process-table.h), and each gets its signals through a pidfd. */

#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "proctrack/process-table.h"
#include "proctrack/subreaper.h"

/* A process may fork before SIGSTOP reaches it, so passes repeat while they find a new one. */
#define MOST_PASSES 16
/* On the folder of a frozen tree. Unlike a note, it can be set on a full disk. */
#define FROZEN_BIT S_ISVTX
#define FOLDER_MODE 0700

DEFINE_CLEANUP(DIR *, closedir)

typedef struct Walk {
    TreeVisit visit;
    void *userdata;
} Walk;

static int make(Tree tree) {
    char fifo[PATH_MAX];
    int fd = tree.proctrack->fd;
    snprintf(fifo, sizeof(fifo), "%s/" SUBREAPER_FIFO, tree.name);
    return mkdirat(fd, tree.name, FOLDER_MODE) < 0 || mkfifoat(fd, fifo, 0600) < 0 ? -errno : 0;
}

static int open_folder(Tree tree, DIR **ret) {
    int fd = cgroup_open(tree_folder(tree));
    if (fd < 0 || (*ret = fdopendir(fd)))
        return MIN(fd, 0);
    safe_close(fd);
    return -errno;
}

static int watch(Tree tree, struct pollfd *ret) {
    _cleanup_close_ int fd =
        cgroup_open_file(tree_folder(tree), SUBREAPER_FIFO, O_RDONLY | O_NONBLOCK);
    if (fd < 0 && fd != -ENOENT)
        return fd;

    /* All trees together have no FIFO, nor has one whose folder someone removed. */
    _cleanup_vector_ ProcessList members = {0};
    if (fd < 0)
        process_table_expire();
    int r = fd < 0 ? process_table_select(tree, SELECT_MEMBERS, &members) : 0;
    if (r < 0)
        return r;
    char byte;
    bool is_populated = fd < 0 ? members.n > 0 : read(fd, &byte, 1) != 0;
    if (ret && is_populated)
        *ret = (struct pollfd){.fd = fd < 0 ? -1 : TAKE_FD(fd), .events = POLLIN};
    return is_populated;
}

static int remove_tree(Tree tree) {
    _cleanup_(closedirp) DIR *folder = NULL;
    int r = open_folder(tree, &folder);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    if ((r = watch(tree, NULL)) != 0)
        return r < 0 ? r : -EBUSY;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            unlinkat(dirfd(folder), entry->d_name, 0);
    return unlinkat(tree.proctrack->fd, tree.name, AT_REMOVEDIR) < 0 ? -errno : 0;
}

static int each_process(Tree tree, TreeVisit visit, void *userdata) {
    _cleanup_vector_ ProcessList members = {0};
    int r = process_table_select(tree, SELECT_MEMBERS, &members);
    for (size_t i = 0; r >= 0 && i < members.n; i++)
        r = visit(members.items[i].pid, userdata);
    return r;
}

static int visit_threads(pid_t pid, void *userdata) {
    const Walk *walk = userdata;
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/task", (int)pid);
    _cleanup_(closedirp) DIR *threads = opendir(path);
    int r = 0;
    for (const struct dirent *entry; threads && r >= 0 && (entry = readdir(threads));)
        if (entry->d_name[0] != '.')
            r = walk->visit((pid_t)strtol(entry->d_name, NULL, 10), walk->userdata);
    return r;
}

static int each_thread(Tree tree, TreeVisit visit, void *userdata) {
    return each_process(tree, visit_threads, &(Walk){visit, userdata});
}

/* Its own time comes from its clock, as /proc counts only whole ticks. */
static int add_cpu_time(pid_t pid, void *userdata) {
    usec_t *total = userdata;
    ProcessStat process;
    clockid_t clock;
    struct timespec own;
    if (process_read_stat(pid, &process) >= 0)
        *total += process.children_time;
    if (clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &own) == 0)
        *total += (usec_t)own.tv_sec * USEC_PER_SEC + (usec_t)own.tv_nsec / 1000;
    return 0;
}

/* A process's time passes to its parent when it is reaped. Parents are read first, so that it is
 * never counted twice. */
static int cpu(Tree tree, CgroupCpu *ret) {
    _cleanup_(closedirp) DIR *folder = NULL;
    *ret = (CgroupCpu){0};
    int r = open_folder(tree, &folder);
    for (const struct dirent *entry; r >= 0 && (entry = readdir(folder));) {
        usec_t reaped = 0;
        if (startswith(entry->d_name, SUBREAPER_CPU))
            (void)subreaper_recall(dirfd(folder), entry->d_name, &reaped, sizeof(reaped));
        ret->used += reaped;
    }
    if (r < 0 || (r = watch(tree, NULL)) <= 0)
        return r;
    return each_process(tree, add_cpu_time, &ret->used);
}

static int main_exit(Tree tree, _unused_ int pidfd, MainExit *ret) {
    int populated = watch(tree, NULL);
    int r = tree_recall(tree, SUBREAPER_EXIT, ret, sizeof(*ret));
    return r == -ENODATA && populated != 0 ? -EAGAIN : r;
}

static int compare_pids(const void *a, const void *b) {
    return CMP(((const ListedProcess *)a)->pid, ((const ListedProcess *)b)->pid);
}

/* Parents are stopped first and continued last, so that a shell seldom sees its job stop. It still
 * can, if the job acts on its signal before the shell does. */
static int stop_all(Tree tree) {
    _cleanup_vector_ ProcessList stopped = {0}, members = {0};
    bool found_new = true;
    for (unsigned n = 0; n < MOST_PASSES && TAKE(found_new, false); n++) {
        if (n > 0)
            process_table_expire();
        int r = process_table_select(tree, SELECT_MEMBERS, &members);
        for (size_t i = 0; r >= 0 && i < members.n; i++) {
            const ListedProcess *member = &members.items[i];
            if (n > 0 && bsearch(member, stopped.items, stopped.n, sizeof(*member), compare_pids))
                continue;
            found_new = true;
            r = listed_process_signal(member, SIGSTOP);
        }
        if (r < 0)
            return r;
        members = TAKE(stopped, members);
        if (found_new)
            qsort(stopped.items, stopped.n, sizeof(ListedProcess), compare_pids);
    }
    return 0;
}

static int continue_all(Tree tree) {
    _cleanup_vector_ ProcessList members = {0};
    int r = process_table_select(tree, SELECT_MEMBERS, &members);
    for (size_t i = members.n; r >= 0 && i-- > 0;)
        r = listed_process_signal(&members.items[i], SIGCONT);
    return r;
}

static int mark_frozen(Tree tree, bool frozen) {
    mode_t mode = FOLDER_MODE | (frozen ? FROZEN_BIT : 0);
    return fchmodat(tree.proctrack->fd, tree.name, mode, 0) < 0 ? -errno : 0;
}

static int freeze(Tree tree, bool frozen) {
    if (frozen)
        return mark_frozen(tree, true) ?: stop_all(tree);
    struct stat folder;
    if (fstatat(tree.proctrack->fd, tree.name, &folder, 0) < 0)
        return -errno;
    return folder.st_mode & FROZEN_BIT ? continue_all(tree) ?: mark_frozen(tree, false) : 0;
}

/* SIGSTOP would be noticed: it interrupts system calls, and its SIGCONT undoes the user's own. */
static int quiesce(_unused_ Tree tree) {
    return 1;
}

/* The subreapers see to any process that this misses. The task may have stopped them, as they are
 * its parents. */
static int kill_tree(Tree tree) {
    int r = process_table_signal(tree, SELECT_MEMBERS, SIGKILL);
    r = r ?: process_table_signal(tree, SELECT_SUBREAPERS, SUBREAPER_KILL);
    return r ?: process_table_signal(tree, SELECT_SUBREAPERS, SIGCONT);
}

static void kill_strays(const Proctrack *proctrack) {
    process_table_expire();
    (void)process_table_signal(tree_at(proctrack, "."), SELECT_STRAYS, SIGKILL);
}

const ProctrackOps proctrack_subreapers = {
    .name = "subreaper",
    .make = make,
    .remove = remove_tree,
    .spawn = subreaper_spawn,
    .enter = subreaper_enter,
    .note = subreaper_note,
    .recall = subreaper_recall,
    .watch = watch,
    .each_process = each_process,
    .each_thread = each_thread,
    .path_of = process_table_tree_of,
    .cpu = cpu,
    .main_exit = main_exit,
    .freeze = freeze,
    .quiesce = quiesce,
    .kill = kill_tree,
    .kill_strays = kill_strays,
};
