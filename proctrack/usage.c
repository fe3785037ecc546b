#include "proctrack/usage.h"

#include <dirent.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/file.h"

#define KIB 1024
#define MAX_STATUS (1 << 20)
#define MOST_FAULTS_BEFORE_EXEC 64

DEFINE_CLEANUP(DIR *, closedir)

/* A process's proportional set size, without its page cache. */
typedef struct Share {
    pid_t pid;
    uint64_t memory;
} Share;

typedef VECTOR(Share) Shares;

usec_t tree_cpu_time(Tree tree) {
    CgroupCpu cpu;
    (void)tree_cpu(tree, &cpu);
    return cpu.used;
}

static int read_process_file(pid_t pid, const char *name, Buffer *text) {
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    return file_read_at(AT_FDCWD, path, MAX_STATUS, text);
}

static uint64_t kibibytes(const Buffer *text, const char *a, const char *b, const char *c) {
    const char *lines = buffer_string(text);
    return KIB * (cgroup_text_value(lines, a) + cgroup_text_value(lines, b) +
                  cgroup_text_value(lines, c));
}

/* Fills in the sample of one process, and returns whether the file has figures of memory. */
static bool read_status(pid_t id, TreeSample *sample) {
    _cleanup_buffer_ Buffer text = {0};
    if (read_process_file(id, "status", &text) < 0)
        return false;
    /* Skip the first line: it holds the process's name, which could imitate a key. */
    buffer_erase(&text, 0, strcspn(buffer_string(&text), "\n"));
    const char *lines = buffer_string(&text);
    sample->memory = kibibytes(&text, "RssAnon", "RssShmem", "VmSwap");
    sample->mapped = KIB * cgroup_text_value(lines, "RssFile");
    sample->processes = 1;
    sample->threads = cgroup_text_value(lines, "Threads");
    return cgroup_text_value(lines, "VmSize") > 0;
}

/* Samples one process, and returns the id under which /proc shows its memory. That is another
 * thread's once the main thread has exited, as by pthread_exit(). */
static pid_t sample_process(pid_t pid, TreeSample *ret) {
    *ret = (TreeSample){0};
    if (read_status(pid, ret) || ret->threads < 2)
        return pid;

    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/task", (int)pid);
    _cleanup_(closedirp) DIR *threads = opendir(path);
    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread > 0 && read_status(thread, ret))
            return thread;
    }
    return pid;
}

static int add_rough(pid_t pid, void *userdata) {
    TreeSample *sum = userdata, process;
    sample_process(pid, &process);
    sum->memory += process.memory;
    sum->mapped = MAX(sum->mapped, process.mapped);
    sum->processes += process.processes;
    sum->threads += process.threads;
    return 0;
}

/* Between vfork() or posix_spawn() and its exec, a child runs in its parent's memory, and /proc
 * shows all of that for both. kcmp() could tell, but containers refuse it. A child with memory of
 * its own starts without most of its parent's file pages, and takes faults to get them. */
static bool borrows_memory(pid_t pid, const TreeSample *own) {
    ProcessStat process;
    TreeSample parent;
    if (process_read_stat(pid, &process) < 0 || process.minor_faults > MOST_FAULTS_BEFORE_EXEC)
        return false;
    sample_process(process.parent, &parent);
    return parent.mapped == own->mapped;
}

static int read_share(pid_t pid, void *userdata) {
    Shares *shares = userdata;
    TreeSample process;
    pid_t id = sample_process(pid, &process);
    if (borrows_memory(pid, &process))
        return 0;

    _cleanup_buffer_ Buffer text = {0};
    if (read_process_file(id, "smaps_rollup", &text) >= 0)
        process.memory = kibibytes(&text, "Pss_Anon", "Pss_Shmem", "SwapPss");
    int r = array_reserve(&shares->items, &shares->capacity, shares->n + 1, sizeof(Share));
    if (r >= 0)
        shares->items[shares->n++] = (Share){pid, process.memory};
    return r;
}

/* A process that exits or execs during the walk leaves its share of the pages to those that are
 * read after it. So each counts for no more than it still has at the end. */
static int sum_shares(Tree tree, uint64_t *ret) {
    _cleanup_vector_ Shares shares = {0};
    int r = tree_each_process(tree, read_share, &shares);
    *ret = 0;
    for (size_t i = 0; i < shares.n; i++) {
        TreeSample now;
        sample_process(shares.items[i].pid, &now);
        *ret += MIN(shares.items[i].memory, now.memory);
    }
    return r;
}

int tree_sample(Tree tree, uint64_t exact_above, TreeSample *ret) {
    *ret = (TreeSample){0};
    int r = tree_each_process(tree, add_rough, ret);
    if (r < 0 || ret->memory <= exact_above)
        return r;
    ret->is_exact = true;
    return sum_shares(tree, &ret->memory);
}

static int add_io(pid_t pid, void *userdata) {
    CgroupIo *io = userdata;
    _cleanup_buffer_ Buffer text = {0};
    if (read_process_file(pid, "io", &text) < 0)
        return 0;
    io->read += cgroup_text_value(buffer_string(&text), "read_bytes");
    io->written += cgroup_text_value(buffer_string(&text), "write_bytes");
    return 0;
}

int tree_io(Tree tree, CgroupIo *ret) {
    int r = cgroup_io(tree_folder(tree), ret);
    return r == -ENOENT ? tree_each_process(tree, add_io, ret) : r;
}
