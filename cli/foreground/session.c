#include "cli/foreground/session.h"

#include <dirent.h>
#include <fcntl.h>
#include <paths.h>
#include <signal.h>
#include <stdio.h>
#include <termios.h>

#include "base/file.h"
#include "proctrack/tree.h"

typedef struct Search {
    pid_t session;
    bool (*test)(pid_t pid, pid_t session);
} Search;

static int visit(pid_t pid, void *userdata) {
    const Search *search = userdata;
    return search->test(pid, search->session) ? -EEXIST : 0;
}

/* Whether `test` holds for any process of the task, which is found through the session leader. */
static bool any_process(int master, bool (*test)(pid_t pid, pid_t session)) {
    Search search = {tcgetsid(master), test};
    return search.session > 0 &&
           tree_each_process_beside(search.session, visit, &search) == -EEXIST;
}

/* A shell with job control ignores SIGTSTP. This finds those without a line editor too. */
static bool is_job_control_shell(pid_t pid, pid_t session) {
    ProcessStat stat;
    return getsid(pid) == session && process_read_stat(pid, &stat) >= 0 &&
           (stat.ignored_signals & signal_bit(SIGTSTP));
}

bool session_does_job_control(int master) {
    return any_process(master, is_job_control_shell);
}

/* The descriptors of a setuid program such as sudo cannot be read, so it is assumed to be
 * prompting. The session leader's cannot be read either, but it never prompts. */
static bool has_tty_open(pid_t pid, pid_t session) {
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/fd", (int)pid);
    DIR *folder = opendir(path);
    if (!folder)
        return errno == EACCES && pid != session;

    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));) {
        char target[sizeof(_PATH_TTY) + 1] = "";
        found = readlinkat(dirfd(folder), entry->d_name, target, sizeof(target) - 1) > 0 &&
                streq(target, _PATH_TTY);
    }
    closedir(folder);
    return found;
}

bool session_has_tty_open(int master) {
    return any_process(master, has_tty_open);
}
