/* A worker for the tests of worker pools. It runs each call as a shell line, with the call's inputs
 * as arguments and its id and CPUs in $ID and $CPUS. What the line writes to descriptor 3 is the
 * answer, and an exit code other than 0 fails the call. A call that begins with = is its own
 * answer, and + is answered with how many + there have been. */
#include <cgsched.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void exec_line(const cgsched_worker *worker, const char *line, int answer_fd) {
    size_t n;
    const char *const *inputs = cgsched_worker_inputs(worker, &n);
    const char **argv = calloc(n + 5, sizeof(*argv));
    char *script;
    if (!argv || dup2(answer_fd, 3) < 0 ||
        asprintf(&script, "ID=%" PRIu64 " CPUS=%g; %s", cgsched_worker_id(worker),
                 cgsched_worker_cpus(worker), line) < 0)
        _exit(126);
    memcpy(argv, (const char *[]){"sh", "-c", script, "sh"}, 4 * sizeof(*argv));
    memcpy(argv + 4, inputs, n * sizeof(*argv));
    execv("/bin/sh", (char **)argv);
    _exit(127);
}

static int serve(cgsched_worker *worker, const char *line, size_t size) {
    static unsigned count;
    char text[16];
    if (*line == '+')
        return cgsched_worker_answer(worker, text, (size_t)sprintf(text, "%u", ++count));
    if (*line == '=')
        return cgsched_worker_answer(worker, line + 1, size - 1);

    int status, fd = memfd_create("answer", MFD_CLOEXEC);
    pid_t pid = fork();
    if (pid == 0)
        exec_line(worker, line, fd);
    if (fd < 0 || pid < 0 || waitpid(pid, &status, 0) < 0)
        return -1;

    struct iovec answer = {.iov_len = (size_t)lseek(fd, 0, SEEK_END)};
    answer.iov_base = mmap(NULL, answer.iov_len + 1, PROT_READ, MAP_PRIVATE, fd, 0);
    int r = cgsched_worker_finish(worker, status == 0 ? NULL : "the line failed", &answer, 1);
    munmap(answer.iov_base, answer.iov_len + 1);
    close(fd);
    return r;
}

int main(void) {
    cgsched_worker *worker = NULL;
    const void *data;
    size_t size;
    int r = cgsched_worker_new(&worker);
    while (r >= 0 && (r = cgsched_worker_next(worker, &data, &size)) > 0)
        r = serve(worker, data, size);
    int code = r < 0 ? 2 : cgsched_worker_exit_code(worker);
    cgsched_worker_free(worker);
    return code;
}
