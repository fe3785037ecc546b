/* The least that a client can cost if it is linked to libsystemd.
 *
 *     floor sync FILE      overwrites a page of the file, and syncs it
 *     floor run PROGRAM    runs the program, and waits for it */

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int sync_page(const char *path) {
    static const char page[4096];
    int fd = open(path, O_WRONLY | O_CREAT, 0600);
    return fd < 0 || write(fd, page, sizeof(page)) < 0 || fdatasync(fd) < 0;
}

static int run(char **argv) {
    pid_t pid;
    int status;
    return posix_spawn(&pid, argv[0], NULL, NULL, argv, environ) != 0 ||
           waitpid(pid, &status, 0) < 0 || status != 0;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    return strcmp(argv[1], "sync") == 0 ? sync_page(argv[2]) : run(argv + 2);
}
