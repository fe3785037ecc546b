#include "base/process.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"

#define STAT_STATE_FIELD 3
#define STAT_PARENT_FIELD 4
#define STAT_TERMINAL_FIELD 7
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
                         .start_ticks = stat_field(line, STAT_BIRTH_FIELD),
                         .ignored_signals = stat_field(line, STAT_IGNORED_FIELD)};
    return 0;
}

int process_birth(pid_t pid, usec_t *ret) {
    ProcessStat stat;
    int r = process_read_stat(pid, &stat);
    if (r >= 0)
        *ret = stat.start_ticks * USEC_PER_SEC / (usec_t)sysconf(_SC_CLK_TCK);
    return r;
}
