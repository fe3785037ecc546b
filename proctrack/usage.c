#include "proctrack/usage.h"

#include <stdio.h>

#include "base/file.h"

#define KIB 1024
#define MAX_STATUS (1 << 20)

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

static int add_rough(pid_t pid, void *userdata) {
    TreeSample *sample = userdata;
    _cleanup_buffer_ Buffer text = {0};
    if (read_process_file(pid, "status", &text) < 0)
        return 0;
    /* Skip the first line: it holds the process's name, which could imitate a key. */
    buffer_erase(&text, 0, strcspn(buffer_string(&text), "\n"));
    sample->memory += kibibytes(&text, "RssAnon", "RssShmem", "VmSwap");
    sample->mapped = MAX(sample->mapped, KIB * cgroup_text_value(buffer_string(&text), "RssFile"));
    sample->processes++;
    sample->threads += cgroup_text_value(buffer_string(&text), "Threads");
    return 0;
}

static int add_exact(pid_t pid, void *userdata) {
    TreeSample *sample = userdata;
    _cleanup_buffer_ Buffer text = {0};
    if (read_process_file(pid, "smaps_rollup", &text) < 0)
        return add_rough(pid, sample);
    sample->memory += kibibytes(&text, "Pss_Anon", "Pss_Shmem", "SwapPss");
    return 0;
}

int tree_sample(Tree tree, uint64_t exact_above, TreeSample *ret) {
    *ret = (TreeSample){0};
    int r = tree_each_process(tree, add_rough, ret);
    if (r < 0 || ret->memory <= exact_above)
        return r;

    TreeSample exact = {0};
    r = tree_each_process(tree, add_exact, &exact);
    ret->memory = exact.memory;
    ret->is_exact = true;
    return r;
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
