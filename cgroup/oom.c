#include "cgroup/oom.h"

#include <stdio.h>

#include "base/file.h"
#include "cgroup/process.h"
#include "cgroup/tree.h"

/* A process that forks during a pass may hand on its old score, so passes repeat while they find
 * one to change. */
#define MOST_PASSES 16

typedef struct Pass {
    const char *path, *score;
    bool changed;
} Pass;

static const char *score_text(bool first) {
    return first ? "1000\n" : "0\n";
}

int oom_set_own_score(bool first) {
    _cleanup_close_ int fd = open(OOM_SCORE_FILE, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -errno : fd_write_all(fd, score_text(first), strlen(score_text(first)));
}

/* The file is opened before the cgroup is checked. So if the pid is reused in between, the write
 * fails and does not reach a stranger. */
static int set_score(pid_t pid, void *userdata) {
    Pass *pass = userdata;
    char file[64], old[16] = "";
    snprintf(file, sizeof(file), "/proc/%d/oom_score_adj", (int)pid);
    _cleanup_close_ int fd = open(file, O_RDWR | O_CLOEXEC);
    _cleanup_buffer_ Buffer actual = {0};
    if (fd < 0 || pread(fd, old, sizeof(old) - 1, 0) < 0 || streq(old, pass->score) ||
        cgroup_path_of(pid, &actual) < 0 ||
        !cgroup_path_is_within(buffer_string(&actual), pass->path))
        return 0;
    int r = fd_write_all(fd, pass->score, strlen(pass->score));
    pass->changed |= r >= 0;
    return r == -ESRCH ? 0 : r;
}

int oom_set_scores(Cgroup cgroup, const char *path, bool first) {
    Pass pass = {path, score_text(first), true};
    int r = 0;
    for (unsigned n = 0; r >= 0 && n < MOST_PASSES && TAKE(pass.changed, false); n++)
        r = cgroup_each_process(cgroup, set_score, &pass);
    return r;
}

uint64_t oom_count(Cgroup cgroup) {
    char text[256];
    (void)cgroup_read(cgroup, "memory.events.local", text, sizeof(text));
    return cgroup_text_value(text, "oom");
}
