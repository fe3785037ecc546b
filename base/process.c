#include "base/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/file.h"

#define STAT_STATE_FIELD 3
#define STAT_PARENT_FIELD 4
#define STAT_TERMINAL_FIELD 7
#define STAT_MINOR_FAULTS_FIELD 10
#define STAT_CHILDREN_USER_FIELD 16
#define STAT_CHILDREN_SYSTEM_FIELD 17
#define STAT_BIRTH_FIELD 22
#define STAT_IGNORED_FIELD 33

/* Fields count from 1, as in proc(5). The second is the program's name, which may hold anything. */
static const char *stat_text(const char *line, unsigned number) {
    const char *p = strrchr(line, ')');
    for (unsigned field = 2; p && field < number; field++)
        p = strchr(p + 1, ' ');
    return p ? p + 1 : "";
}

static uint64_t stat_field(const char *line, unsigned number) {
    return strtoull(stat_text(line, number), NULL, 10);
}

static usec_t ticks_to_usec(uint64_t ticks) {
    return ticks * USEC_PER_SEC / (usec_t)sysconf(_SC_CLK_TCK);
}

int process_read_stat(pid_t pid, ProcessStat *ret) {
    char file[64];
    snprintf(file, sizeof(file), "/proc/%d/stat", pid);
    _cleanup_buffer_ Buffer text = {0};
    int r = file_read_at(AT_FDCWD, file, 4096, &text);
    if (r < 0)
        return r == -ENOENT ? -ESRCH : r;

    const char *line = buffer_string(&text);
    *ret = (ProcessStat){.parent = (pid_t)stat_field(line, STAT_PARENT_FIELD),
                         .is_stopped = *stat_text(line, STAT_STATE_FIELD) == 'T',
                         .has_terminal = stat_field(line, STAT_TERMINAL_FIELD) != 0,
                         .minor_faults = stat_field(line, STAT_MINOR_FAULTS_FIELD),
                         .start_ticks = stat_field(line, STAT_BIRTH_FIELD),
                         .ignored_signals = stat_field(line, STAT_IGNORED_FIELD)};
    ret->children_time = ticks_to_usec(stat_field(line, STAT_CHILDREN_USER_FIELD) +
                                       stat_field(line, STAT_CHILDREN_SYSTEM_FIELD));
    const char *before = strchr(line, '('), *after = strrchr(line, ')');
    if (before && after > before)
        snprintf(ret->name, sizeof(ret->name), "%.*s", (int)(after - before - 1), before + 1);
    return 0;
}

int process_birth(pid_t pid, usec_t *ret) {
    ProcessStat stat;
    int r = process_read_stat(pid, &stat);
    if (r >= 0)
        *ret = ticks_to_usec(stat.start_ticks);
    return r;
}

int process_open(pid_t pid) {
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd < 0)
        return errno == EINVAL || errno == ENOENT ? -ESRCH : -errno; /* reused by a thread */
    return pidfd;
}

/* Linux before 5.9 lacks close_range(), and older seccomp profiles of Docker refuse it. */
int close_descriptors(unsigned first, unsigned last) {
    if (syscall(SYS_close_range, first, last, 0) == 0)
        return 0;
    close((int)first); /* in case no descriptor is free */
    _cleanup_close_ int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[1024];
    ssize_t size = -1;
    while (folder >= 0 && (size = getdents64(folder, entries, sizeof(entries))) > 0)
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            unsigned long fd = strtoul(entry->d_name, NULL, 10);
            if (entry->d_name[0] != '.' && fd >= first && fd <= last && (int)fd != folder)
                close((int)fd);
            at += entry->d_reclen;
        }
    return size < 0 ? -errno : 0;
}
