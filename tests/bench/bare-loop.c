/* The least that a sweep can cost if each task has a cgroup: no daemon, no store and no logs.
 *
 *     bare-loop CGROUP SLOTS COUNT PROGRAM
 *
 * Each slot is a process that makes a cgroup below CGROUP, runs the program in it and removes it,
 * until the program has run COUNT times in all. */

#include <stdio.h>
#include <sys/wait.h>

#include "cgroup/cgroup.h"
#include "cgroup/fork.h"

static void execute(void *userdata) {
    char **argv = userdata;
    execv(argv[0], argv);
    _exit(EXIT_FAILURE);
}

static bool child_succeeds(void) {
    int status;
    return wait(&status) > 0 && status == 0;
}

static bool run_in(Cgroup cgroup, char **argv) {
    _cleanup_close_ int fd = cgroup_make(cgroup) ?: cgroup_open(cgroup);
    _Atomic pid_t pid;
    return fd >= 0 && cgroup_vfork(fd, execute, argv, &pid) > 0 && child_succeeds() &&
           cgroup_remove(cgroup) >= 0;
}

int main(int argc, char **argv) {
    if (argc != 5)
        return 2;
    _cleanup_close_ int parent = cgroup_open(cgroup_at(AT_FDCWD, argv[1]));
    long slots = strtol(argv[2], NULL, 10), count = strtol(argv[3], NULL, 10);
    for (long slot = 0; slot < slots; slot++) {
        if (fork() != 0)
            continue;
        for (long n = slot; n < count; n += slots) {
            char name[32];
            snprintf(name, sizeof(name), "bare-%ld", n);
            if (!run_in(cgroup_at(parent, name), argv + 4))
                _exit(EXIT_FAILURE);
        }
        _exit(EXIT_SUCCESS);
    }
    bool succeeded = true;
    for (long slot = 0; slot < slots; slot++)
        succeeded &= child_succeeds();
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
